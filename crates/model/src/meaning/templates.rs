//! The names of C++ function templates, which a demangler begins with the type that they return.

const OPERATOR: &str = "operator";

/// `sum<int>(int)` of `std::vector<int> sum<int>(int)`. Any other kind of name comes back whole.
pub fn without_return_type(name: &str) -> &str {
    if !name.contains(">(") {
        return name;
    }
    let (mut depth, mut word, mut before) = (0_usize, 0, b' ');
    for (position, byte) in name.bytes().enumerate() {
        let starts_name = matches!(before, b' ' | b':');
        match byte {
            // The brackets in an operator's name do not pair up, so the search must end before them.
            b'o' if depth == 0 && starts_name && is_operator(&name[position..]) => return &name[word..],
            b'(' if depth == 0 && before == b'>' => return &name[word..],
            // These are the parameters of a plain function, unlike `(anonymous namespace)` or `decltype (a + b)`.
            b'(' if depth == 0 && !starts_name => return name,
            b'<' | b'(' => depth += 1,
            b'>' if before == b'-' => {}
            b'>' | b')' => depth = depth.saturating_sub(1),
            b' ' if depth == 0 => word = position + 1,
            _ => {}
        }
        before = byte;
    }
    name
}

fn is_operator(text: &str) -> bool {
    let is_in_identifier = |next: char| next.is_alphanumeric() || next == '_';
    text.strip_prefix(OPERATOR).is_some_and(|rest| !rest.starts_with(is_in_identifier))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_loses_the_type_that_it_returns() {
        let cases = [
            ("void ", "std::__introsort_loop<double*, long>(double*, double*, long)"),
            ("std::vector<double, std::allocator<double> > ", "make_grid<double>(int) [clone .isra.0]"),
            ("unsigned long const* ", "(anonymous namespace)::find<int>(int)"),
            ("(anonymous namespace)::Cell ", "Grid<3>::at<int>(int) const"),
            ("decltype (({parm#1}->size)()) ", "size_of<Grid*>(Grid*)"),
            ("std::function<void (int)> ", "operators::make<int>(int)"),
            ("std::ostream& ", "operator<< <int>(std::ostream&, Grid<int> const&)"),
            ("bool ", "Less::operator()<int>(int, int) const"),
        ];
        for (result, rest) in cases {
            assert_eq!(without_return_type(&format!("{result}{rest}")), rest);
        }
    }

    #[test]
    fn other_names_stay_whole() {
        let names = [
            "operator new(unsigned long)",
            "std::vector<int, std::allocator<int> >::size() const",
            "step(int) const::{lambda(auto:1)#1}::operator()<int>(int) const",
            "Less::operator>(Less const&)",
            "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
            "MPI_Send to rank(3)",
            "",
        ];
        for name in names {
            assert_eq!(without_return_type(name), name);
        }
    }
}
