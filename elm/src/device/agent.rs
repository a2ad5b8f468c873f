//! A trained agent: its keys and its output weights.

use std::path::Path;

use protocol::{Digest, secret_file};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    decision::{Decision, unless_empty},
    features::INPUT_LIMIT,
    pad::Pad,
    sender::{AnswerKey, Sender, draw},
    stored::Format,
};
use crate::{
    calls::MAX_EARLIER,
    error::{Error, Result},
    matrix::sigmoid,
    wire::{Answer, MAX_ROWS},
};

/// Version 2 adds the earlier agents.
const FORMAT: Format = Format { kind: "agent", version: 2 };

/// One classifier, without its hidden layer.
#[derive(Serialize, Deserialize)]
pub struct Agent {
    pub(crate) sender: Sender,
    /// The drop keys, each as the window's units that it selects.
    pub(crate) drop_keys: Zeroizing<Vec<Vec<u16>>>,
    /// Output weights by transposition key, position key and drop key. Each set has, class after class, a weight for
    /// each selected unit and then a constant.
    pub(crate) weights: Zeroizing<Vec<Vec<f32>>>,
    /// The agents that it replaces, newest first. They read the letters of collectors that have an old file.
    #[serde(skip)]
    pub(crate) earlier: Vec<Agent>,
}

impl Agent {
    /// Reads an agent file.
    pub fn load(path: &Path) -> Result<Self> {
        FORMAT.load(path, |version, fields| {
            let (agent, rest) = postcard::take_from_bytes(fields).ok()?;
            let agent =
                Self { earlier: if version > 1 { postcard::from_bytes(rest).ok()? } else { Vec::new() }, ..agent };
            let is_consistent = agent.generations().all(Self::is_consistent);
            is_consistent.then_some(agent)
        })
    }

    /// Writes a new agent file, which only its owner can read.
    pub fn save(&self, path: &Path) -> Result<()> {
        FORMAT.save(path, &(self, &self.earlier))
    }

    /// Writes its file in place of that of the agent which it replaces.
    pub fn save_over(&self, path: &Path) -> Result<()> {
        Ok(secret_file::replace(path, &FORMAT.encode(path, &(self, &self.earlier))?)?)
    }

    /// Makes it the successor of `old`, so that it also receives the letters for that and for its predecessors.
    pub fn replacing(self, mut old: Self) -> Self {
        let older = std::mem::take(&mut old.earlier);
        Self { earlier: [old].into_iter().chain(older).take(MAX_EARLIER).collect(), ..self }
    }

    /// Itself, and then the agents that it replaces.
    pub fn generations(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.earlier)
    }

    /// Its name at the cloud, under which its letters wait.
    pub fn mailbox(&self) -> Digest {
        self.sender.secret.mailbox()
    }

    /// The half that makes queries.
    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    /// The number of hidden units that count.
    pub fn hidden(&self) -> usize {
        self.drop_keys[0].len()
    }

    /// Classifies without the cloud, under the first key of each kind. A row without a reading gets no decision.
    pub fn classify_locally(&self, rows: &[impl AsRef<[f64]>]) -> Result<Vec<Option<Decision>>> {
        let Sender { encoder, transpositions, .. } = &self.sender;
        self.sender.check_rows(rows)?;
        let mut decisions = Vec::with_capacity(rows.len());
        for batch in rows.chunks(MAX_ROWS) {
            let (key, mut values) = (transpositions.first().map(Vec::as_slice), Vec::new());
            batch.iter().for_each(|row| encoder.encode(row.as_ref(), key, &mut values));
            for sums in self.multiply(&values).chunks_exact(self.hidden()) {
                decisions.push(self.decide(0, &activate(encoder.gain, sums)));
            }
        }
        Ok(unless_empty(decisions, &self.sender.columns.empty_rows(rows)))
    }

    /// The product of `rows` with the units that the first keys select.
    pub(crate) fn multiply(&self, rows: &[u32]) -> Zeroizing<Vec<u32>> {
        Zeroizing::new(self.sender.window().multiply(rows, self.drop_keys[0].iter().map(|&unit| unit.into())))
    }

    /// Computes the products that `pads` lack, which is as much work as classifying as many rows locally.
    pub(crate) fn fill_products(&self, pads: &mut [Pad]) {
        let lacking: Vec<&mut Pad> = pads.iter_mut().filter(|pad| pad.product.len() != self.hidden()).collect();
        if lacking.is_empty() {
            return;
        }
        let inputs = self.sender.window().inputs;
        let mut masks = Zeroizing::new(vec![0; lacking.len() * inputs]);
        lacking.iter().zip(masks.chunks_exact_mut(inputs)).for_each(|(pad, mask)| pad.add_to(mask));
        for (pad, product) in lacking.into_iter().zip(self.multiply(&masks).chunks_exact(self.hidden())) {
            pad.product = Zeroizing::new(product.into());
        }
    }

    /// Turns the cloud's answer into decisions.
    pub(crate) fn conclude(&self, answer_key: AnswerKey, answer: &[u8]) -> Result<Vec<Decision>> {
        let (Answer(words), units) = (Answer::from_bytes(answer)?, self.sender.window().units);
        let rows = |count: usize| {
            (words.len() == count * units)
                .then(|| words.chunks_exact(units))
                .ok_or(Error::Untrusted("its size is wrong"))
        };
        match answer_key {
            AnswerKey::Padded(mut pads) => {
                let rows = rows(pads.len())?;
                self.fill_products(&mut pads);
                pads.into_iter().zip(rows).map(|(pad, sums)| self.unpad(pad, sums)).collect()
            }
            AnswerKey::Transposed { position, keys } => {
                keys.iter().zip(rows(keys.len())?).map(|(&key, outputs)| self.select(key, position, outputs)).collect()
            }
        }
    }

    fn unpad(&self, pad: Pad, padded: &[u32]) -> Result<Decision> {
        let mut sums = pad.into_product();
        sums.iter_mut()
            .zip(&self.drop_keys[0])
            .for_each(|(sum, &unit)| *sum = padded[usize::from(unit)].wrapping_sub(*sum));
        // The answer to any other query unpads to uniform words, some of which exceed every possible sum.
        let reach = self.sender.window().inputs as u32 * 128 * INPUT_LIMIT as u32;
        if sums.iter().fold(false, |is_beyond, &sum| is_beyond | ((sum as i32).unsigned_abs() > reach)) {
            return Err(Error::Untrusted("it is not the product that was asked for"));
        }
        Ok(self.decide(0, &activate(self.sender.encoder.gain, &sums)))
    }

    fn select(&self, transposition: usize, position: usize, outputs: &[u32]) -> Result<Decision> {
        let positions = self.sender.windows.len();
        if transposition >= self.sender.transpositions.len() || position >= positions {
            return Err(Error::Malformed("collector's note"));
        }
        if !outputs.iter().all(|&bits| (0.0..=1.0).contains(&f32::from_bits(bits))) {
            return Err(Error::Untrusted("a sigmoid's output is not between 0 and 1"));
        }
        let drop = draw(self.drop_keys.len());
        let hidden = self.drop_keys[drop].iter().map(|&unit| f32::from_bits(outputs[usize::from(unit)]));
        let hidden: Vec<f32> = hidden.map(centred).chain([1.0]).collect();
        Ok(self.decide((transposition * positions + position) * self.drop_keys.len() + drop, &hidden))
    }

    fn decide(&self, keys: usize, hidden: &[f32]) -> Decision {
        let scores: Vec<f32> = self.weights[keys].chunks_exact(hidden.len()).map(|class| dot(class, hidden)).collect();
        let class = (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best });
        Decision { class, scores }
    }

    fn is_consistent(&self) -> bool {
        let Self { sender, drop_keys, weights, .. } = self;
        let is_key = |key: &Vec<u16>| {
            key.len() == self.hidden() && key.iter().all(|&unit| usize::from(unit) < sender.window().units)
        };
        let is_layer = |set: &Vec<f32>| {
            set.len() == (self.hidden() + 1) * sender.columns.classes().len() && set.iter().all(|w| w.is_finite())
        };
        sender.is_consistent()
            && drop_keys.first().is_some_and(|key| !key.is_empty())
            && drop_keys.iter().all(is_key)
            && (sender.windows.len().checked_mul(drop_keys.len()))
                .and_then(|pairs| pairs.checked_mul(sender.transpositions.len().max(1)))
                == Some(weights.len())
            && weights.iter().all(is_layer)
    }
}

/// What the output layer reads: the hidden units' outputs, centred, and then a constant.
#[multiversion::multiversion(targets("x86_64+avx512bw", "x86_64+avx2"))]
pub(crate) fn activate(gain: f32, sums: &[u32]) -> Vec<f32> {
    let mut outputs = vec![1.0; sums.len() + 1];
    for (output, &sum) in outputs.iter_mut().zip(sums) {
        *output = centred(sigmoid(gain, sum));
    }
    outputs
}

#[inline(always)]
fn centred(output: f32) -> f32 {
    output - 0.5
}

/// Several running sums, since one alone cannot be vectorised.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    left_rest.iter().zip(right_rest).map(|(left, right)| left * right).chain(sums).sum()
}
