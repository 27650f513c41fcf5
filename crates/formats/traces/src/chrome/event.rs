//! The fields of one event, borrowed from the file.

use perfloom_model::Value;

use super::json::{Fault, Form, Member, Scanner, Token};
use crate::capture::outer_key;

#[derive(Default)]
pub struct Event<'a> {
    pub phase: Token<'a>,
    pub name: Token<'a>,
    pub category: Token<'a>,
    pub time: Token<'a>,
    pub duration: Token<'a>,
    pub pid: Token<'a>,
    pub tid: Token<'a>,
    pub args: Token<'a>,
    pub id: Token<'a>,
    /// The id holds only within the event's process.
    pub is_local: bool,
    /// Whether an instant belongs to a thread, to a process or to the whole trace.
    pub scope: Token<'a>,
    pub binds_to_enclosing: bool,
    /// A flow that the slice itself takes part in.
    pub bind_id: Token<'a>,
    pub flows_in: bool,
    pub flows_out: bool,
    pub is_lenient: bool,
}

impl<'a> Event<'a> {
    /// The members of `args` are added to `listed`.
    #[inline(never)]
    pub fn scan(
        &mut self,
        scanner: &mut Scanner<'a>,
        mut listed: Option<&mut Vec<Member<'a>>>,
    ) -> Result<(), Fault> {
        self.is_lenient = scanner.is_lenient;
        let mut local = *scanner;
        local.sequence(
            b'{',
            b'}',
            #[inline(always)]
            |scanner| {
                // A key that is matched whole has a length that the processor can predict, so it
                // need not wait for the search for its end.
                macro_rules! usual {
                    ($($key:literal $field:ident),*) => {$(
                        if scanner.skip($key) {
                            self.$field = scanner.value()?;
                            return Ok(());
                        }
                    )*};
                }
                usual!(b"\"ph\":" phase, b"\"ts\":" time, b"\"pid\":" pid, b"\"tid\":" tid);
                usual!(b"\"name\":" name, b"\"cat\":" category, b"\"dur\":" duration);
                let key = scanner.key()?;
                match (key.bytes, &mut listed) {
                    (b"args", Some(listed)) => self.args = scanner.listed_value(listed)?,
                    _ => self.set(key.bytes, scanner.value()?),
                }
                Ok(())
            },
        )?;
        scanner.at = local.at;
        Ok(())
    }

    #[inline(always)]
    fn set(&mut self, key: &[u8], value: Token<'a>) {
        match key {
            b"ph" => self.phase = value,
            b"name" => self.name = value,
            b"cat" => self.category = value,
            b"ts" => self.time = value,
            b"dur" => self.duration = value,
            b"pid" => self.pid = value,
            b"tid" => self.tid = value,
            b"args" => self.args = value,
            b"id" => self.id = value,
            b"id2" => {
                value.for_members(false, |key, id| (self.id, self.is_local) = (id, key.bytes == b"local"))
            }
            b"s" => self.scope = value,
            b"bp" => self.binds_to_enclosing = value.bytes == b"e",
            b"bind_id" => self.bind_id = value,
            b"flow_in" => self.flows_in = value.bytes == b"true",
            b"flow_out" => self.flows_out = value.bytes == b"true",
            _ => {}
        }
    }

    /// Each argument, with the keys of nested objects joined by dots. With `spreads_arrays`, each
    /// item of an array is a value of its key. `listed` spares scanning them again.
    #[inline]
    pub fn for_args(
        &self,
        listed: Option<&[Member]>,
        spreads_arrays: bool,
        visit: &mut impl FnMut(&str, Value),
    ) {
        let mut member = |key: Token, value: Token| {
            let key = key.text();
            match value.form {
                Form::Object => self.flatten(&mut key.into_owned(), value, visit),
                Form::Array if spreads_arrays => {
                    value.for_items(self.is_lenient, |item| item.with_value(|item| visit(&key, item)));
                }
                _ => value.with_value(|value| visit(&key, value)),
            }
        };
        match listed {
            Some(listed) => listed.iter().for_each(|&(key, value)| member(key, value)),
            None => self.args.for_members(self.is_lenient, member),
        }
    }

    fn flatten(&self, path: &mut String, object: Token, visit: &mut impl FnMut(&str, Value)) {
        let length = outer_key(path).len();
        object.for_members(self.is_lenient, |key, value| {
            path.truncate(length);
            path.extend([".", &key.text()]);
            match value.form {
                Form::Object => self.flatten(path, value, visit),
                _ => value.with_value(|value| visit(path, value)),
            }
        });
    }
}
