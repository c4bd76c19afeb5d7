//! What a schema may ask for, and what checking against it may cost.

/// Characters of any one text in a schema that a model is shown.
pub const MAX_TEXT_CHARS: usize = 16_000;
/// Subschemas that a schema may apply to one value, with its references followed.
pub const MAX_SCHEMA_BRANCHES: usize = 10_000;
/// References and other subschemas that may lie one inside another, all applied to one value.
pub const MAX_CHAIN: usize = 128;
/// The same, over a path through the arguments, with the schema's longest chain counted for each
/// level. It bounds a check's stack.
pub const MAX_NESTING: usize = 512;
/// Bytes in the source of one pattern.
pub const MAX_PATTERN_SOURCE_BYTES: usize = 16 << 10;
/// Bytes that the patterns of one schema may compile to.
pub const MAX_PATTERN_BYTES: usize = 16 << 20;
/// Steps that checking any arguments may take. A step looks at one value or at 16 bytes of text.
pub const CHECK_STEPS: usize = 1_000_000;
/// Beyond those, how many times over a check may read the arguments.
pub const CHECK_PASSES: usize = 64;
/// Faults that a refusal names.
pub const MAX_SHOWN_FAULTS: usize = 10;
