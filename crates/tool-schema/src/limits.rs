//! What a schema may ask for, and what checking against it may cost.

/// Characters of any one text in a schema that a model is shown.
pub const MAX_TEXT_CHARS: usize = 16_000;
/// Subschemas that a schema may apply to one value, with its references followed.
pub const MAX_SCHEMA_BRANCHES: usize = 10_000;
/// Bytes in the source of one pattern.
pub const MAX_PATTERN_SOURCE_BYTES: usize = 16 << 10;
/// Bytes that the patterns of one schema may compile to.
pub const MAX_PATTERN_BYTES: usize = 16 << 20;
/// Steps that checking any arguments may take. A step looks at one value or at 16 bytes of text.
pub const CHECK_STEPS: usize = 1_000_000;
/// Beyond those, how many times over a check may read the arguments.
pub const CHECK_PASSES: usize = 64;
