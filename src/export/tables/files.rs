//! The tables' files, as CSV and as Parquet.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::columns::{Column, ColumnType, Rows, Table};

const CSV_BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum TableFormat {
    Csv,
    Parquet,
}

enum TableFile {
    Csv(Box<csv::Writer<File>>),
    Parquet(Box<SerializedFileWriter<File>>),
}

/// Each table has a file for each format, even if it has no row.
pub struct TableFiles(Vec<(Table, TableFile)>);

impl TableFiles {
    pub fn create(folder: &Path, formats: &[TableFormat]) -> anyhow::Result<TableFiles> {
        let mut files = Vec::new();
        for table in Table::ALL {
            let create = |ending| File::create(folder.join(table.name()).with_extension(ending));
            for format in formats {
                files.push(match format {
                    TableFormat::Csv => (table, begin_csv(table, create("csv")?)?),
                    TableFormat::Parquet => (table, begin_parquet(table, create("parquet")?)?),
                });
            }
        }
        Ok(TableFiles(files))
    }

    pub fn write(&mut self, rows: &Rows) -> anyhow::Result<()> {
        for (_, file) in self.0.iter_mut().filter(|(table, _)| *table == rows.table) {
            match file {
                TableFile::Csv(writer) => write_csv(writer, rows)?,
                TableFile::Parquet(writer) => write_parquet(writer, rows)?,
            }
        }
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<()> {
        for (_, file) in self.0 {
            match file {
                TableFile::Csv(mut writer) => writer.flush()?,
                TableFile::Parquet(writer) => _ = writer.close()?,
            }
        }
        Ok(())
    }
}

fn begin_csv(table: Table, file: File) -> anyhow::Result<TableFile> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(CSV_BUFFER_BYTES).from_writer(file);
    writer.write_record(table.columns().iter().map(|(name, _)| name))?;
    Ok(TableFile::Csv(writer.into()))
}

fn write_csv(writer: &mut csv::Writer<File>, rows: &Rows) -> csv::Result<()> {
    let mut used = vec![0; rows.columns.len()];
    let (mut integers, mut reals) = (itoa::Buffer::new(), zmij::Buffer::new());
    for row in 0..rows.count() {
        let columns = rows.columns.iter().zip(rows.table.columns()).zip(&mut used);
        for ((column, (_, column_type)), used) in columns {
            let field: Cow<str> = match column_type {
                _ if column.presence[row] == 0 => "".into(),
                ColumnType::Integer => integers.format(column.integers[*used]).into(),
                ColumnType::Real => reals.format(column.reals[*used]).into(),
                ColumnType::Text => crate::text::for_spreadsheet(&column.texts[*used]),
            };
            *used += column.presence[row] as usize;
            writer.write_field(&*field)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(())
}

fn begin_parquet(table: Table, file: File) -> anyhow::Result<TableFile> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(false);
    let mut fields = String::new();
    for &(name, column_type) in table.columns() {
        fields += &match column_type {
            ColumnType::Integer => format!("optional int64 {name};"),
            ColumnType::Real => format!("optional double {name};"),
            ColumnType::Text => {
                properties = properties.set_column_dictionary_enabled(name.into(), true);
                format!("optional binary {name} (STRING);")
            }
        };
    }
    let schema = parse_message_type(&format!("message {} {{ {fields} }}", table.name()))?;
    let writer = SerializedFileWriter::new(file, schema.into(), properties.build().into())?;
    Ok(TableFile::Parquet(writer.into()))
}

fn write_parquet(writer: &mut SerializedFileWriter<File>, rows: &Rows) -> anyhow::Result<()> {
    let mut group = writer.next_row_group()?;
    for Column { presence, integers, reals, texts } in &rows.columns {
        let Some(mut column) = group.next_column()? else { break };
        let presence = Some(&presence[..]);
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(integers, presence, None)?,
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(reals, presence, None)?,
            ColumnWriter::ByteArrayColumnWriter(it) => {
                it.write_batch(&as_bytes(texts), presence, None)?
            }
            _ => unreachable!("the tables have no other type"),
        };
        column.close()?;
    }
    group.close()?;
    Ok(())
}

/// Rows that share a text share its bytes too.
fn as_bytes(texts: &[Arc<str>]) -> Vec<ByteArray> {
    let mut known = foldhash::HashMap::<*const str, ByteArray>::default();
    let bytes = |text: &Arc<str>| {
        known.entry(Arc::as_ptr(text)).or_insert_with(|| ByteArray::from(&**text)).clone()
    };
    texts.iter().map(bytes).collect()
}
