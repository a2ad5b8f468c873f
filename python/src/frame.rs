//! Arrow's arrays as a frame for the table reader.
//!
//! pyarrow imports a data frame through the C stream interface, and hands it over in memory in Arrow's stream format.
//! That is checked as it is read, so no pointer from another library has to be trusted here.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, PrimitiveArray, RecordBatch};
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::{ArrowError, DataType, Field, SchemaRef, TimeUnit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use table::{FrameCell, FrameColumn, FramePart};

const DAY_SECONDS: i64 = 86_400;

#[pyclass(frozen)]
pub struct Frame(pub Arc<table::Frame>);

#[pymethods]
impl Frame {
    #[new]
    fn new(py: Python<'_>, stream: PyBackedBytes) -> PyResult<Self> {
        let (batches, schema) =
            py.detach(|| decode(stream)).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let fields = schema.fields();
        let is_nested = |field: &Field| column(&arrow_array::new_empty_array(field.data_type()), field).is_none();
        let parts = batches.iter().map(|batch| {
            let columns = batch.columns().iter().zip(fields).map(|(array, field)| column(array, field));
            let columns = columns.map(|column| column.unwrap_or_else(|| Box::new(Empty))).collect();
            FramePart { rows: batch.num_rows(), columns }
        });
        Ok(Self(Arc::new(table::Frame {
            names: fields.iter().map(|field| field.name().clone()).collect(),
            nested: (0..fields.len()).filter(|&at| is_nested(&fields[at])).collect(),
            parts: parts.collect(),
        })))
    }
}

/// The arrays borrow the stream's bytes.
fn decode(stream: PyBackedBytes) -> Result<(Vec<RecordBatch>, SchemaRef), ArrowError> {
    let (mut decoder, mut rest, mut batches) =
        (StreamDecoder::new(), bytes::Bytes::from_owner(stream).into(), Vec::new());
    while let Some(batch) = decoder.decode(&mut rest)? {
        batches.push(batch);
    }
    decoder.finish()?;
    Ok((batches, decoder.schema().ok_or_else(|| ArrowError::IpcError("the stream has no schema".into()))?))
}

/// `None` for lists, records and whatever else is no single value.
fn column(array: &dyn Array, field: &Field) -> Option<Box<dyn FrameColumn>> {
    use DataType::*;
    use FrameCell::{Bytes, Decimal, Double, Integer, Moment, Single, Text, Uuid};
    use TimeUnit::*;

    Some(match array.data_type() {
        Null => Box::new(Empty),
        Boolean => cells(array.as_boolean(), |array, row| Text(if array.value(row) { "true" } else { "false" })),
        Int8 => values::<Int8Type>(array, |value| Integer(value.into())),
        Int16 => values::<Int16Type>(array, |value| Integer(value.into())),
        Int32 => values::<Int32Type>(array, |value| Integer(value.into())),
        Int64 => values::<Int64Type>(array, Integer),
        UInt8 => values::<UInt8Type>(array, |value| Integer(value.into())),
        UInt16 => values::<UInt16Type>(array, |value| Integer(value.into())),
        UInt32 => values::<UInt32Type>(array, |value| Integer(value.into())),
        UInt64 => {
            values::<UInt64Type>(array, |value| value.try_into().map_or_else(|_| Decimal(value.to_string()), Integer))
        }
        Float16 => values::<Float16Type>(array, |value| Single(value.into())),
        Float32 => values::<Float32Type>(array, Single),
        Float64 => values::<Float64Type>(array, Double),
        Decimal32(..) => decimals::<Decimal32Type>(array),
        Decimal64(..) => decimals::<Decimal64Type>(array),
        Decimal128(..) => decimals::<Decimal128Type>(array),
        Decimal256(..) => decimals::<Decimal256Type>(array),
        Utf8 => cells(array.as_string::<i32>(), |array, row| Text(array.value(row))),
        LargeUtf8 => cells(array.as_string::<i64>(), |array, row| Text(array.value(row))),
        Utf8View => cells(array.as_string_view(), |array, row| Text(array.value(row))),
        Binary => cells(array.as_binary::<i32>(), |array, row| Bytes(array.value(row))),
        LargeBinary => cells(array.as_binary::<i64>(), |array, row| Bytes(array.value(row))),
        BinaryView => cells(array.as_binary_view(), |array, row| Bytes(array.value(row))),
        FixedSizeBinary(_) if field.extension_type_name() == Some("arrow.uuid") => {
            cells(array.as_fixed_size_binary(), |array, row| Uuid(array.value(row)))
        }
        FixedSizeBinary(_) => cells(array.as_fixed_size_binary(), |array, row| Bytes(array.value(row))),
        Date32 => values::<Date32Type>(array, |days| Moment(i64::from(days) * DAY_SECONDS)),
        Date64 => values::<Date64Type>(array, |count| Moment(count.div_euclid(1_000))),
        Timestamp(Second, _) => values::<TimestampSecondType>(array, Moment),
        Timestamp(Millisecond, _) => values::<TimestampMillisecondType>(array, |count| Moment(count.div_euclid(1_000))),
        Timestamp(Microsecond, _) => {
            values::<TimestampMicrosecondType>(array, |count| Moment(count.div_euclid(1_000_000)))
        }
        Timestamp(Nanosecond, _) => {
            values::<TimestampNanosecondType>(array, |count| Moment(count.div_euclid(1_000_000_000)))
        }
        Time32(Second) => times::<Time32SecondType>(array),
        Time32(_) => times::<Time32MillisecondType>(array),
        Time64(Nanosecond) => times::<Time64NanosecondType>(array),
        Time64(_) => times::<Time64MicrosecondType>(array),
        Duration(Second) => days::<DurationSecondType>(array, 1.0),
        Duration(Millisecond) => days::<DurationMillisecondType>(array, 1e3),
        Duration(Microsecond) => days::<DurationMicrosecondType>(array, 1e6),
        Duration(Nanosecond) => days::<DurationNanosecondType>(array, 1e9),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (column(dictionary.keys(), field)?, column(dictionary.values(), field)?);
            Box::new(Lookup { keys, values })
        }
        _ => return None,
    })
}

fn cells<A: Array + Clone + 'static>(
    array: &A,
    read: impl Fn(&A, usize) -> FrameCell<'_> + Send + Sync + 'static,
) -> Box<dyn FrameColumn> {
    Box::new(Cells { array: array.clone(), read })
}

fn values<T: ArrowPrimitiveType>(
    array: &dyn Array,
    read: impl Fn(T::Native) -> FrameCell<'static> + Send + Sync + 'static,
) -> Box<dyn FrameColumn> {
    cells(array.as_primitive::<T>(), move |array, row| read(array.value(row)))
}

fn decimals<T: DecimalType>(array: &dyn Array) -> Box<dyn FrameColumn> {
    cells(array.as_primitive::<T>(), |array, row| FrameCell::Decimal(array.value_as_string(row)))
}

fn times<T: ArrowTemporalType>(array: &dyn Array) -> Box<dyn FrameColumn>
where
    i64: From<T::Native>,
{
    cells(array.as_primitive(), |array: &PrimitiveArray<T>, row| {
        FrameCell::Written(array.value_as_time(row).map_or("invalid time".into(), |time| time.to_string()))
    })
}

/// Libraries count durations in different units, and sites must agree, so all become days.
fn days<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array, in_a_second: f64) -> Box<dyn FrameColumn> {
    values::<T>(array, move |count| FrameCell::Double(count as f64 / (in_a_second * DAY_SECONDS as f64)))
}

struct Cells<A, F> {
    array: A,
    read: F,
}

impl<A: Array, F: Fn(&A, usize) -> FrameCell<'_> + Send + Sync> FrameColumn for Cells<A, F> {
    fn cell(&self, row: usize) -> FrameCell<'_> {
        if self.array.is_null(row) { FrameCell::Empty } else { (self.read)(&self.array, row) }
    }
}

/// A column of categories.
struct Lookup {
    keys: Box<dyn FrameColumn>,
    values: Box<dyn FrameColumn>,
}

impl FrameColumn for Lookup {
    fn cell(&self, row: usize) -> FrameCell<'_> {
        if let FrameCell::Integer(key) = self.keys.cell(row) {
            self.values.cell(key as usize)
        } else {
            FrameCell::Empty
        }
    }
}

struct Empty;

impl FrameColumn for Empty {
    fn cell(&self, _: usize) -> FrameCell<'_> {
        FrameCell::Empty
    }
}
