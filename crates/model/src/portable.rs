//! How columns, texts and defects go from one rank to another. All ranks run the same build.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use arrow_array::LargeStringArray;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cell::Cell;
use crate::column::Column;
use crate::health::Defect;
use crate::strings::Strings;

impl<I, T: Cell> Serialize for Column<I, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(self))
    }
}

impl<'de, I, T: Cell> Deserialize<'de> for Column<I, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(bytemuck::pod_collect_to_vec(<&[u8]>::deserialize(deserializer)?).into())
    }
}

impl Serialize for Strings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len()).map(|text| self.0.value(text)))
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(LargeStringArray::from_iter_values(Vec::<&str>::deserialize(deserializer)?)))
    }
}

/// A copy that is never freed. These texts are the program's own constants, so there are few.
fn leaked(text: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let text = kept.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
    kept.insert(text);
    text
}

impl Serialize for Defect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.kind, self.description).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Defect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, description) = <(&str, &str)>::deserialize(deserializer)?;
        Ok(Self { kind: leaked(kind), description: leaked(description) })
    }
}
