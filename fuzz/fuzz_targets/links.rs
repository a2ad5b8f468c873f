//! Each end of a job's link, of a published model's query and of a kept model's.
//!
//! What one end heard in a real run is played to it again, with edits. Its own randomness is new, so it computes noise,
//! but the lengths and group elements are right and take it as far as the first check that is opened.
#![no_main]

use std::{io, sync::LazyLock, thread};

use backprop::{
    Activation, Column, Join, Layout, Output, Program, Settings,
    predict::{Answer, Keep, Shape},
};
use network::{FloatLayer, FloatNetwork, RowFormat, fit};
use twoparty::{Channel, MemoryChannel, MemoryHost, Seed, TrustAgentKeys, query};

/// Runs one end, and says whether it finished.
type End = Box<dyn Fn(&mut dyn Channel) -> bool + Send + Sync>;

struct Recorder(MemoryChannel, Vec<Vec<u8>>);

impl Channel for Recorder {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.0.send(message)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.0.receive().inspect(|message| self.1.push(message.clone()))
    }
}

struct Player(std::vec::IntoIter<Vec<u8>>);

impl Channel for Player {
    fn send(&mut self, _: Vec<u8>) -> io::Result<()> {
        Ok(())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.0.next().ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

fn layout() -> Layout {
    Layout::new(vec![Column::Category { count: 2 }], Column::Category { count: 2 })
}

fn settings() -> Settings {
    Settings { hidden: vec![1], epochs: Some(2), batch: Some(10), holdout: 0.0, ..Settings::default() }
}

fn job() -> [End; 2] {
    let pseudonyms: Vec<_> = (0..20).map(u128::to_be_bytes).collect();
    let join = Join::new(&layout(), &settings(), &[(&[0, 1], &pseudonyms)]).unwrap();
    let (program, mut host) = (Program::new(layout(), settings(), join).unwrap(), MemoryHost::default());
    let keys =
        TrustAgentKeys { job: Seed::random(), uploads: vec![host.add_upload(&[1, 1, 2, 2].repeat(10), 2).unwrap()] };
    let same = program.clone();
    [
        Box::new(move |link| {
            twoparty::train_as_cloud(&program, link, &mut host.clone(), twoparty::Run::in_memory(None)).is_ok()
        }),
        Box::new(move |link| {
            twoparty::train_as_trust_agent(&same, link, &keys, twoparty::Run::in_memory(None)).is_ok()
        }),
    ]
}

fn published_query() -> [End; 2] {
    let layer = |activation| FloatLayer { weights: vec![0.5], bias: vec![0.1], activation };
    let layers = vec![layer(Some(Activation::Relu)), layer(None)];
    let network = FloatNetwork { layers, relu_cap: f64::INFINITY, output: Output::Sigmoid };
    let (model, _) = fit(&network, &RowFormat::Values(vec![[0.0, 1.0]]), &[], Answer::Probabilities).unwrap();
    query_ends(model.shape(), model.parameters(), false)
}

fn kept_query() -> [End; 2] {
    let shape = Keep { answer: Answer::Probabilities, quota: 1 }.shape(&layout(), &settings());
    query_ends(&shape, &vec![0; shape.parameters()], true)
}

fn query_ends(shape: &Shape, parameters: &[i64], is_kept: bool) -> [End; 2] {
    [query::answer_as_cloud, query::answer_as_trust_agent].map(|answer| -> End {
        let (shape, share) = (shape.clone(), parameters.to_vec());
        Box::new(move |link| {
            let parameters = match is_kept {
                true => query::Parameters::Kept { share: &share, run: &[] },
                false => query::Parameters::Published(&share),
            };
            answer(query::Inputs { query: [0; 32], shape: &shape, parameters, rows: &[1] }, link).is_ok()
        })
    })
}

static HEARD: LazyLock<Vec<(End, Vec<Vec<u8>>)>> = LazyLock::new(|| {
    let record = |ends: [End; 2]| {
        let runs = ends.into_iter().zip(<[_; 2]>::from(MemoryChannel::pair())).map(|(end, channel)| {
            thread::spawn(move || {
                let mut recorder = Recorder(channel, Vec::new());
                assert!(end(&mut recorder));
                (end, recorder.1)
            })
        });
        runs.collect::<Vec<_>>().into_iter().map(|run| run.join().unwrap())
    };
    [job(), published_query(), kept_query()].into_iter().flat_map(record).collect()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&which, edits)) = data.split_first() else { return };
    let (end, heard) = &HEARD[usize::from(which) % HEARD.len()];
    end(&mut Player(blindprop_fuzz::edited(heard, edits).into_iter()));
});
