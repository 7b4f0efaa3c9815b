//! Many trees on one preparation of a table.

mod adaboost;
mod boosting;
mod bootstrap;
mod forest;
mod member;

pub use adaboost::{ErrorShape, Voter, fit_adaboost};
pub use boosting::{Boosting, Loss, NewtonParams, Round, fit_boosting};
pub use bootstrap::Bootstrap;
pub use forest::fit_forest;
pub use member::Members;
