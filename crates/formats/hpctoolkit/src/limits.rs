//! Bounds that measurements and databases share.

/// Formulas are a line long. This bounds the recursion, and what operands may expand to.
pub const LONGEST_FORMULA: usize = 1 << 10;
