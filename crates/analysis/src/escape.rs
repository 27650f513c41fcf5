//! Text from a profile, kept from acting on a terminal or a spreadsheet.

use std::borrow::Cow;

/// Whether `c` can drive a terminal, break a line, or make the text around it read in another order.
pub fn acts_on_terminal(c: char) -> bool {
    let is_direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_separator = matches!(c, '\u{2028}' | '\u{2029}');
    c.is_control() || is_direction || is_separator
}

/// `text` with those characters escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return text.into();
    }
    let escape = |c: char| if acts_on_terminal(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// `text` with a quote in front if a spreadsheet would take it for a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}
