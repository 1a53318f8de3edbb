//! The promotion check: which likes a new model is judged on before it may replace the one in service.

use forage_data::Step;
use forage_model::{Case, is_established};

/// The case of predicting a history's last step, if that is a like that a model could fairly be judged on.
///
/// The user must have been established before it. Otherwise a bot's one-click sessions would choose the model.
pub(super) fn promotion_case(history: &[Step], repeats: bool) -> Option<Case<'_>> {
    history.last().filter(|last| last.is_like())?;
    Case::last_like(history, repeats).filter(|case| is_established(&case.history))
}
