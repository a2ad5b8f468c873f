//! Owners' files and schemas. A schema that is drafted from a file must read back, and that file must not break it.
#![no_main]

use table::{Mapping, OutOfRange, Pseudonyms, ReadOptions, Schema, SchemaOptions, Table};

/// The readers of xlsx and Parquet panic on some files, which `table` catches. One that it lets through still aborts.
fn abort_only_on_our_panics() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_some_and(|place| place.file().contains("table/src")) {
            abort(panic);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: abort_only_on_our_panics(), |data: &[u8]| {
    if let Some(schema) = str::from_utf8(data).ok().and_then(|text| Schema::from_toml(text).ok()) {
        assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap(), schema);
        _ = schema.layout().check();
        let drafts = [("a".to_owned(), schema.clone()), ("b".to_owned(), schema)];
        _ = table::merge(&drafts, &SchemaOptions::default());
    }
    _ = str::from_utf8(data).map(Mapping::from_toml);
    let file = blindprop_fuzz::file(data);
    let Ok(table) = Table::open(file.path(), &ReadOptions::default(), None) else { return };
    let Ok(proposal) = table::propose(&[table], &SchemaOptions::default()) else { return };
    assert_eq!(Schema::from_toml(&proposal.schema.to_toml()).unwrap(), proposal.schema);
    let options = ReadOptions { at_bounds: true, century: Some(1950), missing: vec!["-9".into()], ..Default::default() };
    let Ok(table) = Table::open(file.path(), &options, Some(&proposal.schema)) else { return };
    let pseudonyms = Pseudonyms::new(&[1; 32], &[2; 32]);
    if let Ok((cells, check)) = table::encode(&table, &proposal.schema, &pseudonyms, OutOfRange::Clamp) {
        assert_eq!(cells.read(0..cells.rows()).unwrap().codes.len(), check.rows * cells.columns().len());
    }
});
