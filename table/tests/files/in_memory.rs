//! Tables that are no file on disk: data frames and pipes.

use std::sync::Arc;

use blindprop_table::lent::{self, Lent};
use blindprop_table::{Frame, FrameCell, FrameColumn, FramePart};

use super::*;

const ROWS: usize = 5000;

struct Generated(usize, fn(usize) -> FrameCell<'static>);

impl FrameColumn for Generated {
    fn cell(&self, row: usize) -> FrameCell<'_> {
        self.1(self.0 + row)
    }
}

/// A frame for [`small_schema`], in parts that end at these rows.
fn frame(ends: [usize; 2], x: fn(usize) -> FrameCell<'static>) -> Table {
    let columns = [
        |row| FrameCell::Double(row as f64),
        x,
        |row| FrameCell::Moment((19_723 + row as i64 % 28) * 86_400),
        |row| FrameCell::Text(["a", "b"][row % 2]),
    ];
    let part = |(start, end): (usize, usize)| FramePart {
        rows: end - start,
        columns: columns.map(|cell| Box::new(Generated(start, cell)) as _).into(),
    };
    let parts = [(0, ends[0]), (ends[0], ends[1])].map(part).into();
    let frame = Arc::new(Frame { names: names(&["id", "x", "day", "y"]), nested: Vec::new(), parts });
    let open = || Table::open("visits".as_ref(), &ReadOptions::default(), Some(&small_schema()));
    let table = lent::with([("visits".into(), Lent::Frame(frame))].into(), open).unwrap();
    assert_refused(open(), &["cannot read visits"]);
    table
}

fn encoded(table: &Table, schema: &Schema) -> Result<Rows, FileError> {
    let (cells, _) = encode(table, schema, &Pseudonyms::new(&[1; 32], &[2; 32]), OutOfRange::Refuse)?;
    Ok(cells.read(0..cells.rows())?)
}

#[test]
fn a_frame_gives_the_cells_of_its_file() {
    let x = |row| FrameCell::Double(if row % 7 == 0 { f64::NAN } else { row as f64 / 8.0 });
    let file = generated("id,x,day,y", ROWS, |row| {
        let x = if row % 7 == 0 { String::new() } else { (row as f64 / 8.0).to_string() };
        format!("{row},{x},2024-01-{:02},{}", 1 + row % 28, ["a", "b"][row % 2])
    });
    let table = frame([3, ROWS], x);
    assert_eq!(encoded(&table, &small_schema()).unwrap(), cells(file, &small_schema()).unwrap());
    assert_eq!(table.digest().unwrap(), frame([4000, ROWS], x).digest().unwrap());
    assert_ne!(table.digest().unwrap(), frame([3, ROWS - 1], x).digest().unwrap());
}

#[test]
fn a_fault_in_a_frame_has_its_row() {
    let table = frame([3, ROWS], |row| FrameCell::Integer(if row == 4320 { 70_000 } else { 1 }));
    assert_refused(encoded(&table, &small_schema()), &["visits, row 4321, column \"x\"", "70000"]);
}

#[cfg(unix)]
#[test]
fn each_format_can_come_through_a_pipe() {
    use std::os::fd::AsRawFd;

    let schema = draft_sample(SAMPLE).unwrap().schema;
    for bytes in [SAMPLE.as_bytes(), include_bytes!("fixtures/sample.xlsx"), include_bytes!("fixtures/snappy.parquet")]
    {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::thread::spawn(move || writer.write_all(bytes));
        let table = Table::open(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), &Default::default(), Some(&schema));
        assert_eq!(encoded(&table.unwrap(), &schema).unwrap(), cells(SAMPLE, &schema).unwrap());
    }
}
