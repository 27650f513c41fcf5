//! A derived metric's formula, rewritten as the nested maps of the YAML file.

use crate::limits::LONGEST_FORMULA;

struct Parser<'a> {
    rest: &'a str,
    operand: &'a dyn Fn(&str) -> Option<String>,
}

/// `None` if the formula is malformed, or `operand` knows nothing of a metric that it names.
pub fn to_yaml(formula: &str, operand: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    if formula.len() > LONGEST_FORMULA {
        return None;
    }
    let mut parser = Parser { rest: formula, operand };
    parser.sum().filter(|_| parser.rest.trim().is_empty())
}

pub fn apply(operator: &str, operands: &[&str]) -> String {
    format!("{{\"{operator}\": [{}]}}", operands.join(", "))
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn chain(&mut self, operators: [&str; 2], term: fn(&mut Self) -> Option<String>) -> Option<String> {
        let mut left = term(self)?;
        while let Some(operator) = operators.into_iter().find(|operator| self.eat(operator)) {
            left = apply(operator, &[&left, &term(self)?]);
        }
        Some(left)
    }

    fn sum(&mut self) -> Option<String> {
        self.chain(["+", "-"], |parser| parser.chain(["*", "/"], Self::power))
    }

    fn power(&mut self) -> Option<String> {
        if self.eat("-") {
            return Some(apply("-", &["0", &self.power()?]));
        }
        let base = self.atom()?;
        Some(if self.eat("^") { apply("^", &[&base, &self.power()?]) } else { base })
    }

    fn atom(&mut self) -> Option<String> {
        if self.eat("{") {
            let name;
            (name, self.rest) = self.rest.split_once('}')?;
            return (self.operand)(name);
        }
        let function = ["min", "max"].into_iter().find(|name| self.eat(name));
        if self.eat("(") {
            let mut value = self.sum()?;
            // hpcviewer takes no more than two operands.
            while let Some(function) = function.filter(|_| self.eat(",")) {
                value = apply(function, &[&value, &self.sum()?]);
            }
            return self.eat(")").then_some(value);
        }
        // The number is the longest start of the text that parses as one.
        let text = self.rest.trim_start();
        let number_of_length = |length: usize| {
            let number: f64 = text.get(..length)?.parse().ok()?;
            number.is_finite().then_some((length, number))
        };
        let (length, number) = (1..=text.len().min(32)).rev().find_map(number_of_length)?;
        self.rest = &text[length..];
        Some(number.to_string())
    }
}

#[test]
fn operators_bind_as_in_arithmetic() {
    let yaml = |formula| {
        to_yaml(formula, &|name| (name != "gone").then(|| format!("*{name}")))
            .map(|text| text.replace('"', ""))
    };
    assert_eq!(
        yaml("min(100, max(0, 100*{a}/{b}))").unwrap(),
        "{min: [100, {max: [0, {/: [{*: [100, *a]}, *b]}]}]}"
    );
    assert_eq!(yaml("1-2-3^2^-0.5").unwrap(), "{-: [{-: [1, 2]}, {^: [3, {^: [2, {-: [0, 0.5]}]}]}]}");
    assert_eq!(["{gone}", "1+", "(1", "1 2"].map(yaml), [None, None, None, None]);
}
