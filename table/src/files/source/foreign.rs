//! Formats that are not read, each with the way to a file that is.

const UNPACK: &str = "unpack it, and give the file inside";
const FROM_DATABASE: &str = "export the table as CSV or Parquet";
const FROM_R: &str = "load it in R, and save the data frame with write.csv";
const FROM_PANDAS: &str = "load it with pandas, and save it with to_parquet";
const FROM_SHEET: &str = "open it in a spreadsheet, and save it as an unprotected .xlsx or as CSV";
const FROM_STATA: &str = "in Stata run `export delimited`, or convert it with pandas.read_stata and to_csv";
const FROM_SPSS: &str = "in SPSS save it as CSV, or convert it with pandas.read_spss and to_csv";
const FROM_SAS: &str = "in SAS run `proc export dbms=csv`, or convert it with pandas.read_sas and to_csv";

/// The bytes that mark a format, where they are, its name, and the way in.
const MARKS: &[(&[u8], usize, &str, &str)] = &[
    (b"\xd0\xcf\x11\xe0", 0, "an old-style or password-protected workbook", FROM_SHEET),
    (b"\x1f\x8b", 0, "compressed with gzip", "unpack it with gunzip first; or if R saved it, use write.csv"),
    (b"1AY&SY", 4, "compressed with bzip2", UNPACK),
    (b"\xfd7zXZ", 0, "compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", 0, "compressed with zstd", UNPACK),
    (b"7z\xbc\xaf", 0, "a 7z archive", UNPACK),
    (b"Rar!\x1a", 0, "a RAR archive", UNPACK),
    (b"ustar\0", 257, "a tar archive", UNPACK),
    (b"ustar  \0", 257, "a tar archive", UNPACK),
    (b"<stata_dta>", 0, "a Stata file", FROM_STATA),
    (b"$FL2", 0, "an SPSS file", FROM_SPSS),
    (b"$FL3", 0, "an SPSS file", FROM_SPSS),
    (b"SPSS PORT FILE", 46, "an SPSS portable file", FROM_SPSS),
    (b"\xc2\xea\x81\x60", 12, "a SAS data set", FROM_SAS),
    (b"HEADER RECORD*******", 0, "a SAS transport file", FROM_SAS),
    (b"**COMPRESSED** ", 0, "a SAS transport file", FROM_SAS),
    (b"X\n\0\0", 0, "an R data file", FROM_R),
    (b"RDX2\n", 0, "an R data file", FROM_R),
    (b"RDX3\n", 0, "an R data file", FROM_R),
    (b"ARROW1", 0, "an Arrow or Feather file", FROM_PANDAS),
    (b"\x89HDF", 0, "an HDF5 file", FROM_PANDAS),
    (b"\x80\x04\x95", 0, "a Python pickle", FROM_PANDAS),
    (b"\x80\x05\x95", 0, "a Python pickle", FROM_PANDAS),
    (b"Obj\x01", 0, "an Avro file", FROM_DATABASE),
    (b"SQLite format 3\0", 0, "an SQLite database", FROM_DATABASE),
    (b"\0\x01\0\0Standard ", 0, "an Access database", FROM_DATABASE),
    (b"DUCK\x40\0", 8, "a DuckDB database", FROM_DATABASE),
    (b"PARE\x00", 0, "an encrypted Parquet file", "export it without encryption"),
    (b"%PDF-", 0, "a PDF document", FROM_DATABASE),
    (b"<?xml", 0, "XML", FROM_SHEET),
    (b"<table", 0, "a web page", FROM_SHEET),
    (b"<html", 0, "a web page", FROM_SHEET),
    (b"<!DOCTYPE", 0, "a web page", FROM_SHEET),
    (b"{\"", 0, "JSON", FROM_PANDAS),
    (b"[{", 0, "JSON", FROM_PANDAS),
    (b"[\n", 0, "JSON", FROM_PANDAS),
    (b"{\n", 0, "JSON", FROM_PANDAS),
];

/// How many of a file's first bytes [`by_start`] needs.
pub(super) const START_BYTES: u64 = 512;

/// The format of a file that starts so, and the way in.
pub(super) fn by_start(start: &[u8]) -> Option<(&'static str, &'static str)> {
    // Before Stata 13 a file began with its version, its byte order and a 1.
    if let [104..=115, 1 | 2, 1, ..] = start {
        return Some(("a Stata file", FROM_STATA));
    }
    let found = MARKS.iter().find(|(mark, at, ..)| start.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
    found.map(|&(_, _, format, way_in)| (format, way_in))
}

/// The same for a ZIP archive with these entries, unless it is an xlsx workbook.
pub(super) fn by_entries(entries: &[String]) -> Option<(&'static str, &'static str)> {
    let has = |end: &str| entries.iter().any(|entry| entry.to_ascii_lowercase().ends_with(end));
    if has("workbook.bin") {
        Some(("a binary workbook (xlsb)", FROM_SHEET))
    } else if has("workbook.xml") {
        None
    } else if has("content.xml") {
        Some(("an OpenDocument file", FROM_SHEET))
    } else {
        Some(("a ZIP archive", "unzip it, and give the file inside"))
    }
}
