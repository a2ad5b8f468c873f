//! The operators that are understood, and their attributes.

use std::path::Path;

use super::constant::Constant;
use super::error::Result;
use crate::onnx::{Attribute, Node};

const LAYERS: &str = "Gemm MatMul LinearRegressor LinearClassifier Relu Sigmoid Tanh";
/// These multiply each value by a constant, and add one.
pub const AFFINE: &str = "Add Sub Mul Div Neg Scaler BatchNormalization";
/// These leave a row's values as they are.
pub const PASSING: &str = "Identity Dropout Flatten Reshape Squeeze Unsqueeze Cast";
/// These pick some of a row's values.
pub const PICKING: &str = "Gather ArrayFeatureExtractor Slice";
const ON_COLUMNS: &str = "Concat FeatureVectorizer Imputer OneHotEncoder LabelEncoder Where";
const ON_THE_ANSWER: &str = "Softmax LogSoftmax ArgMax ZipMap Normalizer Abs ReduceSum Exp Reciprocal Not";
const ON_CONSTANTS: &str = "Constant Transpose Shape";

impl Node {
    pub(super) fn is_among(&self, list: &str) -> bool {
        list.split(' ').any(|known| known == self.op_type)
    }

    pub(super) fn is_known(&self) -> bool {
        ["", "ai.onnx", "ai.onnx.ml"].contains(&&*self.domain)
            && [LAYERS, AFFINE, PASSING, PICKING, ON_COLUMNS, ON_THE_ANSWER, ON_CONSTANTS]
                .iter()
                .any(|list| self.is_among(list))
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub(super) fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.i.unwrap_or(0))
    }

    pub(super) fn float(&self, name: &str, default: f64) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.f.unwrap_or(0.0).into())
    }

    pub(super) fn floats(&self, name: &str, default: f64) -> Vec<f64> {
        self.attribute(name).map_or(vec![default], |attribute| attribute.floats.iter().map(|&x| x.into()).collect())
    }

    pub(super) fn text(&self, name: &str, default: &str) -> String {
        let bytes = self.attribute(name).and_then(|attribute| attribute.s.as_deref());
        bytes.map_or(default.into(), |bytes| String::from_utf8_lossy(bytes).into())
    }

    /// The attribute whose name starts like this. ONNX-ML has one for each type, as in `keys_strings` and `keys_int64s`.
    pub(super) fn typed(&self, start: &str, folder: &Path) -> Result<Option<Constant>> {
        let attribute = self.attribute.iter().find(|attribute| attribute.name.starts_with(start));
        attribute.map(|attribute| Constant::of_attribute(attribute, folder)).transpose()
    }

    /// Whole numbers that later opsets give as an input, and earlier ones as an attribute.
    pub(super) fn whole_numbers(&self, name: &str, input: Option<&Constant>) -> Option<Vec<i64>> {
        input.map(Constant::whole).or_else(|| self.attribute(name).map(|attribute| attribute.ints.clone()))
    }
}
