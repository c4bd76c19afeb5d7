//! What can be wrong, by who is at fault: the schema's author or the caller.

use std::fmt;

use crate::limits::{MAX_PATTERN_SOURCE_BYTES, MAX_SCHEMA_BRANCHES};

/// Why a tool's input schema cannot be used. Each message reads on from the tool's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// It applies over [`MAX_SCHEMA_BRANCHES`] subschemas to one value, or too long a chain of them.
    #[error(
        "its input schema refers to itself without end or has over {MAX_SCHEMA_BRANCHES} branches"
    )]
    TooManyBranches,
    /// It has a pattern of over [`MAX_PATTERN_SOURCE_BYTES`].
    #[error("its input schema has a pattern of over {MAX_PATTERN_SOURCE_BYTES} bytes")]
    PatternTooLong,
    /// It has a fault that skipping keywords does not get around.
    #[error("its input schema cannot be used: {0}")]
    Invalid(Fault),
}

/// Why arguments are refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgumentsError {
    /// They do not fit the schema.
    #[error("the arguments do not fit the input schema{}", listed(faults))]
    Mismatch {
        /// The first few ways in which they do not. Empty if finding those would cost too much.
        faults: Vec<Fault>,
    },
    /// Checking them would cost too much.
    #[error(
        "checking these arguments against the input schema takes over {steps} steps; send \
         fewer, shorter or flatter ones"
    )]
    TooCostly {
        /// The steps that arguments of their size may take.
        steps: usize,
    },
    /// They nest more deeply than this schema can be followed.
    #[error("the input schema can check arguments of at most {levels} levels; send flatter ones")]
    TooDeep {
        /// The levels that they may have.
        levels: usize,
    },
}

/// One thing that is wrong, and where. Both texts are capped and free of invisible characters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// The path to it, such as `items/0/price`.
    pub place: String,
    /// What is wrong there. It does not quote the value.
    pub problem: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}

fn listed(faults: &[Fault]) -> String {
    if faults.is_empty() {
        return ", in too many ways to list".to_owned();
    }
    format!(": {}", faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "))
}
