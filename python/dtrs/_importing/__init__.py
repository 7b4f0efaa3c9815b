"""Models of other libraries as dtrs models.

Each library's reader describes a model as a `SourceModel`, from which `assembling` builds a
`FittedModel`.
"""

from dtrs._importing.dispatch import from_model
from dtrs._importing.estimators import ImportedClassifier, ImportedRegressor
from dtrs._importing.files import is_other_library_file

__all__ = ["ImportedClassifier", "ImportedRegressor", "from_model", "is_other_library_file"]
