//! Many trees on one preparation of a table.

mod adaboost;
pub(crate) mod boosting;
mod bootstrap;
pub(crate) mod forest;
mod member;

pub use adaboost::{ErrorShape, Voter, fit_adaboost};
pub use boosting::{Boosting, Loss, NewtonParams, Round, Ties, fit_boosting};
pub use bootstrap::Bootstrap;
pub use forest::fit_forest;
pub use member::Members;
