//! The full name of a function.
//!
//! gcc gives no link name to a function with internal linkage, such as a lambda or a method in an anonymous
//! namespace. Its name is put together from its scopes and parameters, spelt as a demangler would.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::{AttributeValue, DwLang};

use super::entries::{Entry, EntryId, Units, is_class};
use crate::demangle::{LONGEST_NAME, demangle, demangle_as_scope};

/// Of types and scopes within each other. It bounds the recursion.
const DEEPEST: u32 = 48;

/// Of all the names that are put together for one binary.
const MOST_BYTES: usize = 64 << 20;

const UNKNOWN: &str = "?";

pub struct Name {
    pub text: String,
    /// The unit says too little to qualify it, as with `-g1`.
    pub is_bare: bool,
}

pub struct Namer<'a, 'data> {
    pub units: Units<'a, 'data>,
    spelt: HashMap<EntryId, Rc<str>>,
    depth: u32,
    bytes: usize,
}

pub fn link_name(origins: &[Entry]) -> Option<String> {
    let of =
        |entry: &Entry| entry.text(gimli::DW_AT_linkage_name).or(entry.text(gimli::DW_AT_MIPS_linkage_name));
    origins.iter().find_map(of)
}

pub fn plain_name(origins: &[Entry]) -> Option<String> {
    origins.iter().find_map(|entry| entry.text(gimli::DW_AT_name))
}

fn is_language(language: Option<DwLang>, part: &str) -> bool {
    language.and_then(|language| language.static_string()).is_some_and(|name| name.contains(part))
}

/// gcc and clang spell some of these in another order than the demangler.
fn builtin(name: &str) -> &str {
    match name {
        "long int" => "long",
        "short int" => "short",
        "long long int" => "long long",
        "long unsigned int" => "unsigned long",
        "short unsigned int" => "unsigned short",
        "long long unsigned int" => "unsigned long long",
        other => other,
    }
}

impl<'a, 'data> Namer<'a, 'data> {
    pub fn new(units: Units<'a, 'data>) -> Self {
        Self { units, spelt: HashMap::default(), depth: 0, bytes: 0 }
    }

    /// `origins` are as [`Units::with_origins`] gives them.
    pub fn function(&mut self, origins: &[Entry<'a, 'data>]) -> Option<Name> {
        let full = |text| Some(Name { text, is_bare: false });
        let (declaration, plain) = (origins.last()?, plain_name(origins));
        let language = origins.iter().rev().find_map(Entry::language);
        let linked = link_name(origins);
        let given = linked.as_ref().or(plain.as_ref())?;
        let demangled = demangle(given);
        if demangled != *given {
            return full(demangled);
        }
        // A name with a dot is one that the compiler made, as for the body of a parallel region.
        let Some(plain) = plain.filter(|name| !name.contains('.') || name.contains('<')) else {
            return full(demangled);
        };
        if is_language(language, "Fortran") {
            return full(self.fortran_hosts(declaration) + &plain);
        }
        if linked.is_some() || !is_language(language, "C_plus_plus") {
            return full(demangled);
        }
        let is_external = origins.iter().any(|entry| entry.has(gimli::DW_AT_external));
        let is_member = || declaration.scope().is_some_and(|scope| is_class(scope.tag()));
        // What is left has C's linkage, or is the compiler's own.
        if (is_external || declaration.has(gimli::DW_AT_artificial)) && !is_member() && !plain.contains('(') {
            return full(plain);
        }
        if declaration.is_in_terse_unit() {
            return Some(Name { text: plain, is_bare: true });
        }
        full(self.cpp_function(origins, &plain))
    }

    /// The module and the procedure that a procedure lies in. The main program is left out, as it is in
    /// flang's names. Link names only add underscores.
    fn fortran_hosts(&mut self, declaration: &Entry<'a, 'data>) -> String {
        let mut prefix = String::new();
        let mut inner = declaration.scope();
        for _ in 0..DEEPEST {
            let Some(host) = inner else { break };
            let origins = self.units.with_origins(host);
            if !origins.iter().any(|entry| entry.has(gimli::DW_AT_main_subprogram)) {
                prefix = format!("{}::{prefix}", plain_name(&origins).as_deref().unwrap_or(UNKNOWN));
            }
            inner = origins.last().and_then(Entry::scope).filter(|_| prefix.len() < LONGEST_NAME);
        }
        prefix
    }

    fn cpp_function(&mut self, origins: &[Entry<'a, 'data>], plain: &str) -> String {
        let declaration = &origins[origins.len() - 1];
        let name = self.qualified(declaration, plain);
        let (parameters, is_const) = self.parameters(declaration);
        format!("{name}({parameters}){}", if is_const { " const" } else { "" })
    }

    /// The types of a function's parameters, and whether it is a constant method.
    fn parameters(&mut self, function: &Entry<'a, 'data>) -> (String, bool) {
        let (mut types, mut is_const, mut length) = (Vec::new(), false, 0);
        for parameter in unpacked(function) {
            match parameter.tag() {
                gimli::DW_TAG_formal_parameter if parameter.has(gimli::DW_AT_artificial) => {
                    let pointer = self.unqualified_type(&parameter);
                    let object = pointer.and_then(|pointer| self.units.follow(&pointer, gimli::DW_AT_type));
                    is_const |= object.is_some_and(|object| object.tag() == gimli::DW_TAG_const_type);
                }
                gimli::DW_TAG_formal_parameter if length < LONGEST_NAME => {
                    let spelt = self.unqualified_type(&parameter).map_or(UNKNOWN.into(), |it| self.spell(it));
                    length += spelt.len();
                    types.push(spelt);
                }
                gimli::DW_TAG_unspecified_parameters => types.push("...".into()),
                _ => {}
            }
        }
        (types.join(", "), is_const)
    }

    /// A parameter's own `const` or `restrict` is no part of its function's type.
    fn unqualified_type(&mut self, parameter: &Entry<'a, 'data>) -> Option<Entry<'a, 'data>> {
        use gimli::{DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_volatile_type};
        let inner = |entry: &Entry<'a, 'data>| self.units.follow(entry, gimli::DW_AT_type);
        let mut types = std::iter::successors(Some(parameter.clone()), inner).skip(1).take(DEEPEST as usize);
        types.find(|it| ![DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_volatile_type].contains(&it.tag()))
    }

    /// `name` after the scopes of `entry`.
    fn qualified(&mut self, entry: &Entry<'a, 'data>, name: &str) -> String {
        let name = self.with_numbered_lambdas(entry, name).unwrap_or_else(|| name.to_owned());
        match entry.scope() {
            Some(scope) => format!("{}::{name}", self.spell(scope)),
            None => name,
        }
    }

    /// In a template's arguments gcc spells all like lambdas of a function alike, so those are spelt anew.
    fn with_numbered_lambdas(&mut self, template: &Entry<'a, 'data>, name: &str) -> Option<String> {
        let (stem, _) =
            name.split_once('<').filter(|_| name.contains("<lambda") && !name.starts_with("operator<"))?;
        let mut arguments = String::new();
        for argument in unpacked(template) {
            let spelt = match (argument.tag(), argument.value(gimli::DW_AT_const_value)) {
                _ if arguments.len() > LONGEST_NAME => break,
                (gimli::DW_TAG_template_type_parameter, _) => self.type_of(&argument).to_string(),
                (gimli::DW_TAG_template_value_parameter, Some(AttributeValue::Sdata(value))) => {
                    value.to_string()
                }
                (gimli::DW_TAG_template_value_parameter, value) => value?.udata_value()?.to_string(),
                _ => continue,
            };
            arguments += if arguments.is_empty() { "" } else { ", " };
            arguments += &spelt;
        }
        arguments.contains("{lambda").then(|| format!("{stem}<{arguments}>"))
    }

    fn type_of(&mut self, entry: &Entry<'a, 'data>) -> Rc<str> {
        match self.units.follow(entry, gimli::DW_AT_type) {
            Some(found) => self.spell(found),
            None if entry.has(gimli::DW_AT_type) => UNKNOWN.into(),
            None => "void".into(),
        }
    }

    /// A type or a scope. Each is spelt once, and one that contains itself has [`UNKNOWN`] in that place.
    fn spell(&mut self, entry: Entry<'a, 'data>) -> Rc<str> {
        let id = entry.id();
        if let Some(known) = self.spelt.get(&id) {
            return known.clone();
        }
        if self.depth == DEEPEST || self.bytes > MOST_BYTES {
            return UNKNOWN.into();
        }
        self.spelt.insert(id, UNKNOWN.into());
        self.depth += 1;
        let text = self.spell_anew(entry);
        self.depth -= 1;
        self.bytes += text.len();
        let text: Rc<str> = if text.len() > LONGEST_NAME { UNKNOWN.into() } else { text.into() };
        self.spelt.insert(id, text.clone());
        text
    }

    fn spell_anew(&mut self, entry: Entry<'a, 'data>) -> String {
        let origins = self.units.with_origins(entry.clone());
        let (declaration, name) = (&origins[origins.len() - 1], plain_name(&origins));
        match (entry.tag(), name) {
            (gimli::DW_TAG_subprogram, _) => match link_name(&origins) {
                Some(linked) => demangle_as_scope(&linked),
                None => self.function(&origins).map_or(UNKNOWN.into(), |name| name.text),
            },
            (gimli::DW_TAG_pointer_type, _) => format!("{}*", self.type_of(&entry)),
            (gimli::DW_TAG_reference_type, _) => format!("{}&", self.type_of(&entry)),
            (gimli::DW_TAG_rvalue_reference_type, _) => format!("{}&&", self.type_of(&entry)),
            (gimli::DW_TAG_const_type, _) => format!("{} const", self.type_of(&entry)),
            (gimli::DW_TAG_volatile_type, _) => format!("{} volatile", self.type_of(&entry)),
            (gimli::DW_TAG_array_type, _) => {
                let length = |range: Entry| range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
                let lengths = entry.children().into_iter().filter_map(length);
                format!(
                    "{} {}",
                    self.type_of(&entry),
                    lengths.map(|it| format!("[{it}]")).collect::<String>()
                )
            }
            (gimli::DW_TAG_subroutine_type, _) => {
                format!("{} ({})", self.type_of(&entry), self.parameters(&entry).0)
            }
            (gimli::DW_TAG_base_type | gimli::DW_TAG_unspecified_type, Some(name)) => {
                builtin(&name).to_owned()
            }
            (gimli::DW_TAG_typedef, Some(name)) => {
                // In `typedef struct { ... } name`, the type has no other name.
                let meant = self.type_of(&entry);
                if meant.ends_with("{unnamed type}") || *meant == *UNKNOWN { name } else { meant.to_string() }
            }
            (gimli::DW_TAG_namespace, None) => self.qualified(declaration, "(anonymous namespace)"),
            (_, Some(name)) => self.qualified(declaration, &name),
            (tag, None) if is_class(tag) || tag == gimli::DW_TAG_enumeration_type => {
                let name = self.lambda(&entry).unwrap_or_else(|| "{unnamed type}".to_owned());
                self.qualified(declaration, &name)
            }
            _ => self.type_of(&entry).to_string(),
        }
    }

    fn lambda(&mut self, closure: &Entry<'a, 'data>) -> Option<String> {
        let number = closure.lambda_number()?;
        let name = |member: &Entry| member.text(gimli::DW_AT_name);
        // A generic lambda has only instances, such as `operator()<int>`.
        let call =
            closure.children().into_iter().find(|member| name(member).as_deref() == Some("operator()"));
        let parameters = call.map_or("auto".to_owned(), |call| self.parameters(&call).0);
        Some(format!("{{lambda({parameters})#{number}}}"))
    }
}

/// An entry's children, with the members of each parameter pack in its place.
fn unpacked<'a, 'data>(entry: &Entry<'a, 'data>) -> impl Iterator<Item = Entry<'a, 'data>> + use<'a, 'data> {
    entry.children().into_iter().flat_map(|child| match child.tag() {
        gimli::DW_TAG_GNU_formal_parameter_pack | gimli::DW_TAG_GNU_template_parameter_pack => {
            child.children()
        }
        _ => vec![child],
    })
}
