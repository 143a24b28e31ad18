//! The tables' columns, and some of their rows on the way to a file. docs/tables.md describes them.

use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Tasks,
    Dependencies,
    Transfers,
    Messages,
    Data,
    Workers,
}

#[derive(Clone, Copy)]
pub enum ColumnType {
    Integer,
    Real,
    Text,
}

impl Table {
    pub const ALL: [Table; 6] = [
        Table::Tasks,
        Table::Dependencies,
        Table::Transfers,
        Table::Messages,
        Table::Data,
        Table::Workers,
    ];

    pub fn name(self) -> &'static str {
        ["tasks", "dependencies", "transfers", "messages", "data", "workers"][self as usize]
    }

    #[rustfmt::skip]
    pub fn columns(self) -> &'static [(&'static str, ColumnType)] {
        use ColumnType::*;
        match self {
            Table::Tasks => &[
                ("rank", Integer), ("job", Integer), ("name", Text), ("worker", Integer),
                ("start_seconds", Real), ("end_seconds", Real), ("submit_seconds", Real), ("ready_seconds", Real),
                ("priority", Integer), ("iteration", Integer), ("tag", Integer), ("bytes", Integer), ("flops", Real),
            ],
            Table::Dependencies => &[
                ("rank", Integer), ("before_job", Integer), ("after_job", Integer),
                ("before_tag", Integer), ("after_tag", Integer),
            ],
            Table::Transfers => &[
                ("rank", Integer), ("source_node", Integer), ("destination_node", Integer), ("bytes", Integer),
                ("start_seconds", Real), ("end_seconds", Real), ("data", Integer), ("data_name", Text),
            ],
            Table::Messages => &[
                ("rank", Integer), ("receiver", Integer), ("tag", Integer), ("bytes", Integer),
                ("send_seconds", Real), ("receive_seconds", Real), ("send_job", Integer), ("receive_job", Integer),
                ("data", Integer), ("data_name", Text),
            ],
            Table::Data => &[
                ("rank", Integer), ("data", Integer), ("name", Text), ("bytes", Integer), ("home_node", Integer),
                ("owner_rank", Integer), ("coordinate_0", Integer), ("coordinate_1", Integer),
                ("coordinate_2", Integer), ("description", Text),
            ],
            Table::Workers => &[
                ("rank", Integer), ("worker", Integer), ("name", Text), ("kind", Text), ("device", Integer),
                ("memory_node", Integer), ("host", Text),
            ],
        }
    }
}

/// One column of some rows, as Parquet wants it. Of the three lists, only that of its type is used.
#[derive(Default)]
pub struct Column {
    /// For each row, 1 if it has a value and 0 if not.
    pub presence: Vec<i16>,
    pub integers: Vec<i64>,
    pub reals: Vec<f64>,
    pub texts: Vec<Arc<str>>,
}

pub struct Rows {
    pub table: Table,
    pub columns: Vec<Column>,
}

impl Rows {
    pub fn new(table: Table) -> Rows {
        Rows { table, columns: table.columns().iter().map(|_| Column::default()).collect() }
    }

    pub fn count(&self) -> usize {
        self.columns[0].presence.len()
    }

    /// Takes the rows away if there are at least this many.
    pub fn take(&mut self, at_least: usize) -> Option<Rows> {
        (self.count() >= at_least.max(1)).then(|| std::mem::replace(self, Rows::new(self.table)))
    }

    /// Begins a row, which must then be given a value for each column in turn.
    #[inline(always)]
    pub(super) fn row(&mut self, rank: u32) -> Row<'_> {
        Row(self.columns.iter_mut()).integer(Some(rank.into()))
    }
}

pub(super) struct Row<'a>(std::slice::IterMut<'a, Column>);

impl Row<'_> {
    #[inline(always)]
    fn put<T>(mut self, value: Option<T>, list: impl Fn(&mut Column) -> &mut Vec<T>) -> Self {
        let column = self.0.next().expect("a row has a value for each column, and no more");
        column.presence.push(value.is_some().into());
        if let Some(value) = value {
            list(column).push(value);
        }
        self
    }

    #[inline(always)]
    pub fn integer(self, value: Option<i64>) -> Self {
        self.put(value, |column| &mut column.integers)
    }

    /// Readers lack unsigned integers, so one of 64 bits keeps its bits and may turn negative.
    #[inline(always)]
    pub fn unsigned(self, value: impl Into<Option<u64>>) -> Self {
        self.integer(value.into().map(|value| value as i64))
    }

    #[inline(always)]
    pub fn real(self, value: Option<f64>) -> Self {
        self.put(value, |column| &mut column.reals)
    }

    #[inline(always)]
    pub fn seconds(self, nanoseconds: impl Into<Option<u64>>) -> Self {
        self.real(nanoseconds.into().map(crate::model::seconds))
    }

    #[inline(always)]
    pub fn text(self, value: Option<&Arc<str>>) -> Self {
        self.put(value.cloned(), |column| &mut column.texts)
    }
}
