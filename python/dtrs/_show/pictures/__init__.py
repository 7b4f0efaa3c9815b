"""Pictures of trees and charts about them, drawn as SVG with no other program's help."""
