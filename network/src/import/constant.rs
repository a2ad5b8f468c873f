//! A graph's constant tensors, in any of the ways that ONNX stores them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use backprop::MAX_PARAMETERS;

use super::cell::Key;
use super::error::{Result, refuse};
use crate::onnx::{Attribute, DOUBLE, FLOAT, INT32, INT64, Tensor};

pub struct Constant {
    pub dims: Vec<usize>,
    /// Empty if the tensor is of a type that no layer uses.
    pub numbers: Vec<f64>,
    texts: Vec<String>,
}

fn decode<const N: usize>(bytes: &[u8], number: fn([u8; N]) -> f64) -> impl Iterator<Item = f64> {
    bytes.as_chunks().0.iter().map(move |&bytes| number(bytes))
}

/// The bytes of a tensor that is kept in a file beside the model, as PyTorch does by default.
fn external(tensor: &Tensor, folder: &Path, count: usize) -> Result<Vec<u8>> {
    let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
    let number = |key| entry(key).and_then(|text| text.parse::<u64>().ok());
    // A model from elsewhere must not be able to have any file on this machine published as its weights.
    let is_beside = |name: &&str| Path::new(name).file_name() == Some(name.as_ref()) && !folder.join(name).is_symlink();
    let Some(name) = entry("location").filter(is_beside) else {
        return refuse("it keeps its weights outside its own folder, or behind a link; export it as one file");
    };
    let read = || {
        let (mut file, mut bytes) = (File::open(folder.join(name))?, Vec::new());
        file.seek(SeekFrom::Start(number("offset").unwrap_or(0)))?;
        file.take(number("length").unwrap_or(u64::MAX).min(8 * count as u64)).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().or_else(|cause| refuse(format!("its weights are in {name}, which must lie beside it: {cause}")))
}

impl Constant {
    pub fn list(numbers: Vec<f64>) -> Self {
        Self { dims: vec![numbers.len()], numbers, texts: Vec::new() }
    }

    pub fn matrix(rows: usize, columns: usize, numbers: Vec<f64>) -> Self {
        Self { dims: vec![rows, columns], ..Self::list(numbers) }
    }

    /// An attribute of any type.
    pub fn of_attribute(attribute: &Attribute, folder: &Path) -> Result<Self> {
        let Attribute { f, i, s, t, floats, ints, strings, .. } = attribute;
        if let Some(tensor) = t {
            return Self::read(tensor, folder);
        }
        // A file's 0.1 must equal the graph's, so each float is read as the shortest decimal that gives it.
        let floats = floats.iter().chain(f).map(|float| float.to_string().parse().unwrap_or(f64::NAN));
        let numbers: Vec<f64> = floats.chain(ints.iter().chain(i).map(|&int| int as f64)).collect();
        let texts: Vec<String> = strings.iter().chain(s).map(|text| String::from_utf8_lossy(text).into()).collect();
        let is_scalar = f.is_some() || i.is_some() || s.is_some();
        Ok(Self { dims: Vec::from_iter((!is_scalar).then_some(numbers.len() + texts.len())), numbers, texts })
    }

    pub fn read(tensor: &Tensor, folder: &Path) -> Result<Self> {
        let dims: Vec<usize> = tensor.dims.iter().map(|&size| size as usize).collect();
        if dims.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1))) > MAX_PARAMETERS {
            return refuse(format!("it has more than {MAX_PARAMETERS} weights, which is the limit"));
        }
        let count = dims.iter().product();
        let raw =
            &if tensor.external_data.is_empty() { tensor.raw_data.clone() } else { external(tensor, folder, count)? };
        let numbers: Vec<f64> = match tensor.data_type {
            FLOAT => decode(raw, |x| f32::from_le_bytes(x).into())
                .chain(tensor.float_data.iter().map(|&x| x.into()))
                .collect(),
            DOUBLE => decode(raw, f64::from_le_bytes).chain(tensor.double_data.iter().copied()).collect(),
            INT32 => decode(raw, |x| i32::from_le_bytes(x).into())
                .chain(tensor.int32_data.iter().map(|&x| x.into()))
                .collect(),
            INT64 => decode(raw, |x| i64::from_le_bytes(x) as f64)
                .chain(tensor.int64_data.iter().map(|&x| x as f64))
                .collect(),
            _ if count > 1 && tensor.string_data.is_empty() => {
                return refuse("its weights are not 32-bit or 64-bit floats; export it in full precision");
            }
            _ => Vec::new(),
        };
        if numbers.len() != count && [FLOAT, DOUBLE].contains(&tensor.data_type) {
            return refuse(format!("its tensor {:?} is damaged; export the model again", tensor.name));
        }
        Ok(Self {
            dims,
            numbers,
            texts: tensor.string_data.iter().map(|text| String::from_utf8_lossy(text).into()).collect(),
        })
    }

    pub fn transposed(&self) -> Result<Self> {
        match self.dims[..] {
            [rows, columns] if self.numbers.len() == rows * columns => {
                let numbers = (0..rows * columns).map(|at| self.numbers[at % rows * columns + at / rows]).collect();
                Ok(Self::matrix(columns, rows, numbers))
            }
            _ => refuse("has weights that are not a matrix"),
        }
    }

    pub fn whole(&self) -> Vec<i64> {
        self.numbers.iter().map(|&number| number as i64).collect()
    }

    pub fn times(&self, factor: f64) -> Self {
        Self { dims: self.dims.clone(), ..Self::list(self.numbers.iter().map(|number| number * factor).collect()) }
    }

    /// The elements as values to look for in a column.
    pub fn keys(&self) -> Vec<Key> {
        let texts = self.texts.iter().map(|text| Key::Text(text.as_str().into()));
        texts.chain(self.numbers.iter().map(|&number| Key::number(number))).collect()
    }

    /// The elements as names of classes.
    pub fn names(&self) -> Vec<String> {
        self.texts.iter().cloned().chain(self.numbers.iter().map(f64::to_string)).collect()
    }
}
