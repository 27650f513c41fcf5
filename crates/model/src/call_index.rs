//! The look-up tables with which a builder finds the scopes, contexts and metrics that it already has.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::codes::{CodeKind, ScopeKind};
use crate::ids::{ContextId, MetricId, ScopeId, StrId};
use crate::tables::Scope;

#[derive(Default)]
pub(crate) struct CallIndex {
    pub scopes: HashMap<ScopeKey, ScopeId>,
    pub contexts: HashTable<HashedContext>,
    pub hasher: RandomState,
    /// Metrics go by their names.
    pub metrics: HashMap<StrId, MetricId>,
    /// How many contexts there were when the tree was sorted.
    pub sorted_contexts: usize,
}

/// The columns that say which place a scope is. The others follow from these.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ScopeKey {
    kind: ScopeKind,
    code: CodeKind,
    name: StrId,
    module: StrId,
    file: StrId,
    line: u32,
    address: u64,
}

impl From<Scope> for ScopeKey {
    fn from(Scope { kind, code, name, module, file, line, address, .. }: Scope) -> Self {
        Self { kind, code, name, module, file, line, address }
    }
}

/// An entry keeps half of its hash, so that growing the table reads no column.
#[derive(Clone, Copy)]
pub(crate) struct HashedContext {
    pub half_hash: u32,
    pub id: ContextId,
}

/// The hash that the table uses for an entry.
pub(crate) fn full_hash(half_hash: u32) -> u64 {
    u64::from(half_hash) << 32 | u64::from(half_hash)
}
