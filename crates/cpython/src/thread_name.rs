//! The name that `threading` has for a thread.
//!
//! Such a thread's outermost frame is `Thread._bootstrap`, whose `self` has the name as an attribute.

use crate::chain::{Frame, REFERENCE_TAGS};
use crate::reader::{Memory, Reader, Torn};

/// An object with more attributes before its name keeps the name that the kernel has.
const MOST_ATTRIBUTES: u64 = 256;

/// The flags of a type whose objects have their attributes' values, or a pointer to them, at a fixed place.
const INLINE_VALUES: u64 = 1 << 2;
const MANAGED_DICT: u64 = 1 << 4;

/// The keys of an object's attributes, and its values if those are kept apart from the keys.
struct Attributes {
    keys: u64,
    values: u64,
}

impl<M: Memory> Reader<'_, M> {
    /// The address of a string. `outermost` is the thread's last frame.
    pub fn thread_name(&mut self, outermost: &Frame) -> Option<u64> {
        let function = self.code(outermost).ok()??.name;
        if !self.is_text(function, if self.layout.minor <= 10 { "_bootstrap" } else { "Thread._bootstrap" }) {
            return None;
        }
        let thread = self.memory.word(outermost.address, self.layout.frame_locals).ok()? & !REFERENCE_TAGS;
        self.attributes(thread).and_then(|attributes| self.attribute(attributes, "_name")).ok()?
    }

    fn attributes(&mut self, object: u64) -> Result<Attributes, Torn> {
        let (layout, memory) = (self.layout, &mut *self.memory);
        let of_object = memory.word(object, layout.object_type)?;
        let flags = memory.word(of_object, layout.type_flags)?;
        let (dict, own_values) = if layout.minor <= 10 || flags & MANAGED_DICT == 0 {
            // `tp_dictoffset` lies this far behind the flags in every version.
            let offset = memory.word(of_object, layout.type_flags + 120)?;
            (memory.word(object, offset)?, 0)
        } else {
            let before = if layout.is_free_threaded { 8 } else { 24 };
            let dict = memory.word(object.wrapping_sub(before), 0)?;
            match layout.minor {
                11 => (dict, memory.word(object.wrapping_sub(32), 0)?),
                12 if dict & 1 == 1 => (0, dict.wrapping_add(1)),
                // The object's size follows its type's name.
                13.. if flags & INLINE_VALUES != 0 => {
                    (dict, object.wrapping_add(memory.word(of_object, layout.type_name + 8)?))
                }
                _ => (dict, 0),
            }
        };
        Ok(match dict {
            0 => Attributes { keys: memory.word(of_object, layout.type_shared_keys)?, values: own_values },
            _ => Attributes {
                keys: memory.word(dict, layout.dict_keys)?,
                values: memory.word(dict, layout.dict_values)?,
            },
        })
    }

    fn attribute(
        &mut self,
        Attributes { keys, values }: Attributes,
        name: &str,
    ) -> Result<Option<u64>, Torn> {
        let (minor, memory) = (self.layout.minor, &mut *self.memory);
        // The entries follow a hash table. Each ends in its key and its value, and may begin with a hash.
        let (count, entries, entry_bytes) = if minor <= 10 {
            let slots = memory.word(keys, 8)?;
            let slot_bytes = if slots <= 0xff { 1 } else { 2 };
            (memory.word(keys, 32)?, slots.wrapping_mul(slot_bytes).wrapping_add(40), 24)
        } else {
            let [_, table_bits, kind] = memory.array(keys, 8)?;
            (memory.word(keys, 24)?, (1u64 << (table_bits % 32)) + 32, if kind == 0 { 24 } else { 16 })
        };
        for index in 0..count.min(MOST_ATTRIBUTES) {
            let end = keys.wrapping_add(entries).wrapping_add((index + 1) * entry_bytes);
            let key = self.memory.word(end.wrapping_sub(16), 0)?;
            if self.is_text(key, name) {
                let values_header = if minor >= 13 { 8 } else { 0 };
                let value = match values {
                    0 => self.memory.word(end.wrapping_sub(8), 0),
                    _ => self.memory.word(values, values_header + 8 * index),
                };
                return value.map(Some);
            }
        }
        Ok(None)
    }
}
