//! The macro that makes a row type, a columnar table and a growing draft from one list of fields.

macro_rules! table {
    (
        $(#[$doc:meta])*
        $table:ident of $row:ident by $id:ty, drafted in $draft:ident {
            $($(#[$field_doc:meta])* $field:ident: $cell:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $row {
            $($(#[$field_doc])* pub $field: $cell,)*
        }

        #[doc = concat!("Every [`", stringify!($row), "`] of a profile, as columns.")]
        #[derive(Clone, Default)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $table {
            $(pub $field: Column<$id, $cell>,)*
        }

        #[doc = concat!("[`", stringify!($table), "`] while they are being gathered.")]
        #[derive(Default)]
        pub struct $draft {
            $(pub $field: Vec<$cell>,)*
        }

        impl $row {
            #[inline]
            #[allow(dead_code, reason = "tables that are merged by content do not use it")]
            pub(crate) fn remap(self, map: &Remap) -> Option<Self> {
                Some(Self { $($field: self.$field.remap(map)?,)* })
            }
        }

        impl $table {
            #[inline]
            pub fn len(&self) -> usize {
                [$(self.$field.len()),*][0]
            }

            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            #[inline]
            pub fn get(&self, id: $id) -> $row {
                $row { $($field: self.$field[id],)* }
            }

            pub fn ids(&self) -> impl DoubleEndedIterator<Item = $id> + ExactSizeIterator + Clone + use<> {
                ids(0..self.len())
            }

            pub fn rows(&self) -> impl DoubleEndedIterator<Item = $row> + ExactSizeIterator + Clone {
                self.ids().map(|id| self.get(id))
            }

            pub(crate) fn to_arrow(&self) -> Vec<(&'static str, ArrayRef, bool)> {
                vec![$((stringify!($field), self.$field.to_arrow(), <$cell>::NULLABLE),)*]
            }

            /// The error is the name of a column that is missing or has another type.
            pub(crate) fn from_arrow(batch: &RecordBatch) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: batch
                        .column_by_name(stringify!($field))
                        .and_then(Column::from_arrow)
                        .ok_or(stringify!($field))?,)*
                })
            }

            /// The name of a column that holds a value out of range.
            pub(crate) fn unsound_column(&self, rows: &RowCounts) -> Option<&'static str> {
                $(if !self.$field.is_sound(rows) {
                    return Some(stringify!($field));
                })*
                None
            }
        }

        impl $draft {
            #[inline]
            pub fn len(&self) -> usize {
                [$(self.$field.len()),*][0]
            }

            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            #[inline]
            pub fn push(&mut self, row: $row) -> $id {
                let id = <$id>::new(self.len());
                $(self.$field.push(row.$field);)*
                id
            }

            #[inline]
            pub fn get(&self, id: $id) -> $row {
                $row { $($field: self.$field[id.index()],)* }
            }

            pub fn reserve(&mut self, rows: usize) {
                $(self.$field.reserve(rows);)*
            }

            /// Puts old row `order[i]` at position `i`, a column at a time to keep the peak low.
            #[allow(dead_code, reason = "only sorted tables use it")]
            pub(crate) fn reorder(&mut self, order: &[u32]) {
                if !order.is_sorted() {
                    $(self.$field = crate::sort::gather(&self.$field, order);)*
                }
            }

            pub(crate) fn finish(self) -> $table {
                $table { $($field: self.$field.into(),)* }
            }
        }
    };
}

pub(crate) use table;
