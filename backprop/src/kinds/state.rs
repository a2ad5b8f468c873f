//! What lasts from one task to the next in a job that trains nothing, and what each task does to it.

use serde::{Deserialize, Serialize};

use super::given::Parameters;
use super::predictions;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::fixed::Matrix;
use crate::job::schedule::Task;
use crate::prepare::intake::{Intake, Joined};
use crate::privacy::noise::Noise;
use crate::statistics::cohort::CohortSums;
use crate::statistics::sheet::{ScoreSums, Truth};
use crate::training::run::JobState;
use crate::{Error, JobKind, JobResult, Part, Program, Result};

#[derive(Serialize, Deserialize)]
enum Gathered {
    Cohort(CohortSums),
    Scores(ScoreSums),
    /// They are in records, so that a checkpoint does not grow with the rows.
    Predictions,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OnePass {
    tasks_done: usize,
    intake: Intake,
    gathered: Gathered,
    /// What leaves, once the last task is done.
    released: Option<Matrix>,
    /// Made again from the program's words after an interruption.
    #[serde(skip)]
    model: Option<Parameters>,
}

fn record_name(block: usize) -> String {
    format!("predictions/{block}")
}

impl OnePass {
    fn gather(&mut self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<()> {
        let Joined { cells, given } = self.intake.join(program, arithmetic, block)?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        if let Gathered::Cohort(sums) = &mut self.gathered {
            return sums.add(calc, program, &given);
        }
        let model = program.settings.kind.model().ok_or(Error::Malformed("checkpoint"))?;
        let parameters = self.model.take().map_or_else(|| model.admit(calc, program), Ok)?;
        let applied = model.apply(calc, &program.layout, self.model.insert(parameters), block, &cells)?;
        if let Gathered::Scores(sums) = &mut self.gathered {
            let mut truth = Truth::new(program, &given);
            truth.retain(calc, &applied.is_complete)?;
            let readout = applied.readout(calc)?;
            return sums.add(calc, program, &readout, &truth);
        }
        let words = predictions::released(calc, &applied)?;
        records::save(arithmetic, RecordName::Labels(&record_name(block)), &words)
    }

    fn release(
        &self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&Noise<'_>>,
    ) -> Result<Matrix> {
        match &self.gathered {
            Gathered::Cohort(sums) => Ok(sums.released(program, noise)),
            Gathered::Scores(sums) => {
                sums.released(&mut Calculator::new(arithmetic, Rounding::Nearest), program, noise)
            }
            Gathered::Predictions => {
                let load = |block| records::load(arithmetic, RecordName::Labels(&record_name(block)));
                Ok(Matrix::chained(&(0..program.split.blocks()).map(load).collect::<Result<Vec<Matrix>>>()?))
            }
        }
    }
}

impl JobState for OnePass {
    fn start(program: &Program, _: &mut dyn TrainingArithmetic) -> Self {
        let gathered = match program.settings.kind {
            JobKind::Describe => Gathered::Cohort(CohortSums::new(program)),
            JobKind::Train | JobKind::Evaluate(_) => Gathered::Scores(ScoreSums::new(program)),
            JobKind::Score { .. } => Gathered::Predictions,
        };
        Self { tasks_done: 0, intake: Intake::new(program), gathered, released: None, model: None }
    }

    fn tasks_done(&self) -> usize {
        self.tasks_done
    }

    fn ended_in_epoch(&self) -> Option<u32> {
        self.released.as_ref().map(|_| 0)
    }

    fn perform(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&mut Noise<'_>>,
        task: Task,
    ) -> Result<Option<Error>> {
        let mut refusal = None;
        match task {
            Task::Open { upload, chunk } => refusal = self.intake.open(program, arithmetic, upload, chunk)?,
            Task::Merge { block } => self.gather(program, arithmetic, block)?,
            Task::Measure => refusal = self.intake.check_join(program, arithmetic, noise.as_deref())?,
            Task::Finish => self.released = Some(self.release(program, arithmetic, noise.as_deref())?),
            _ => return Err(Error::Malformed("task")),
        }
        self.tasks_done += 1;
        Ok(refusal)
    }

    fn result(&self, program: &Program, holds_constants: bool) -> Result<JobResult> {
        let released = self.released.as_ref().ok_or(Error::Malformed("checkpoint"))?;
        let own = match self.gathered {
            Gathered::Cohort(_) => Part::Cohort,
            Gathered::Scores(_) => Part::Scores,
            Gathered::Predictions => Part::Predictions,
        };
        Ok(JobResult::new(program, holds_constants, |part| if part == own { released.words() } else { &[] }))
    }
}
