//! Graphs that no fixture has, made by changing one that does.

use backprop::MAX_PARAMETERS;

use std::path::Path;

use prost::Message;

use super::Imported;
use super::error::Result;
use crate::onnx::ModelProto;
use crate::onnx::{Attribute, FLOAT, INT64, Node, Tensor};

fn node(operator: &str, inputs: &[&str], output: &str) -> Node {
    let input = inputs.iter().map(|&name| name.into()).collect();
    Node { op_type: operator.into(), input, output: vec![output.into()], ..Node::default() }
}

/// Imports a graph from `x`, rows of four values, to `y`. The constant `w` is a matrix of four rows.
fn import(columns: usize, shape: &[i64], nodes: Vec<Node>) -> Result<Imported> {
    let mut proto = ModelProto::decode(&include_bytes!("../../tests/fixtures/torch-script.onnx")[..]).unwrap();
    let graph = proto.graph.as_mut().unwrap();
    let named = |name: &str, dims, data_type| Tensor { name: name.into(), dims, data_type, ..Tensor::default() };
    graph.initializer = vec![
        Tensor { float_data: vec![0.5; 4 * columns], ..named("w", vec![4, columns as i64], FLOAT) },
        Tensor { int64_data: shape.into(), ..named("shape", vec![shape.len() as i64], INT64) },
    ];
    (graph.node, graph.output[0].name) = (nodes, "y".into());
    Imported::from_onnx(&proto.encode_to_vec(), Path::new(""), None)
}

#[test]
fn several_softmax_heads_are_not_taken_for_one() {
    let nodes =
        [node("MatMul", &["x", "w"], "sums"), node("Reshape", &["sums", "shape"], "z"), node("Softmax", &["z"], "y")];
    for whole in [&[-1, 6][..], &[0, -1], &[-1, 1, 6]] {
        assert_eq!(import(6, whole, nodes.to_vec()).unwrap().named.classes.len(), 6);
    }
    for split in [&[-1, 2, 3][..], &[-1, 3]] {
        assert!(import(6, split, nodes.to_vec()).unwrap_err().to_string().contains("several groups"));
    }

    let axis = Attribute { name: "axis".into(), i: Some(2), ..Attribute::default() };
    let flatten = Node { attribute: vec![axis], ..node("Flatten", &["z"], "flat") };
    assert!(import(6, &[-1, 2, 3], [&nodes[..2], &[flatten, node("Softmax", &["flat"], "y")]].concat()).is_err());
    let sized = [node("Shape", &["x"], "rows"), node("Concat", &["rows", "shape"], "both")];
    let reshape = node("Reshape", &["sums", "both"], "z");
    import(6, &[6], [&nodes[..1], &sized, &[reshape], &nodes[2..]].concat()).unwrap();
}

#[test]
fn copies_of_a_constant_count_towards_the_limit() {
    let copies = (0..17).map(|copy| node("Transpose", &["w"], &format!("copy {copy}"))).collect();
    assert!(import(MAX_PARAMETERS / 4, &[], copies).unwrap_err().to_string().contains("past the limit"));
}
