//! The budget of one evaluation.
//!
//! A count of iterations bounds nothing: thirty `map(x, x + x)` in a row make a gigabyte. So every
//! value that enters a computation is paid for by its size. No permitted operation makes much more
//! than it reads, which bounds time and memory alike.

use std::cell::Cell;

use cel::{
    ExecutionError, FunctionContext,
    common::{
        types::{CelBytes, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};

use super::ExpressionError;

const BUDGET_BYTES: usize = 32 << 20;

/// What any value costs, besides its content.
pub(super) const VALUE_BYTES: usize = 32;

thread_local! {
    /// Evaluation never yields, so a thread runs one at a time.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Runs `evaluate` with a full budget. An overrun fails it, even one that `||` absorbed.
pub(super) fn within_budget<T>(evaluate: impl FnOnce() -> T) -> Result<T, ExpressionError> {
    SPENT.set(0);
    let outcome = evaluate();
    if SPENT.get() > BUDGET_BYTES { Err(ExpressionError::TooCostly) } else { Ok(outcome) }
}

/// A CEL function that returns its argument, and charges `RATE` times its size.
pub(super) fn charge<'c, 'v, const RATE: usize>(
    call: &mut FunctionContext<'c, 'v>,
) -> Result<CowVal<'c, 'v>, ExecutionError> {
    let value = call.args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    if SPENT.get() <= BUDGET_BYTES {
        SPENT.set(SPENT.get().saturating_add(size(value.as_ref()).saturating_mul(RATE)));
    }
    if SPENT.get() > BUDGET_BYTES {
        // The one error that the interpreter treats as fatal.
        return Err(ExecutionError::IterationBudgetExceeded { limit: 0 });
    }
    Ok(value)
}

fn size(value: &dyn Val) -> usize {
    let content = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| size(key.inner()) + size(item.as_ref())).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, size)
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len())
    };
    VALUE_BYTES + content
}
