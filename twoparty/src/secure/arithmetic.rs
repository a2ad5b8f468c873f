//! The operations as the programs call them.

use backprop::Progress;
use backprop::arithmetic::{Arithmetic, Chunk, Elementwise, Opened, Product, RecordName, TrainingArithmetic};
use backprop::fixed::{Matrix, Words};
use zeroize::Zeroizing;

use super::sides::{Secure, Side};
use crate::Error;
use crate::ot::party::Role;
use crate::reveal::reveal_once;

impl Arithmetic for Secure<'_> {
    fn holds_constants(&self) -> bool {
        self.party.role == Role::Cloud
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        &mut self.party
    }

    fn products(&mut self, products: &[Product<'_>]) -> backprop::Result<Vec<Words>> {
        Ok(self.multiply_matrices(products)?)
    }
}

impl TrainingArithmetic for Secure<'_> {
    fn pack(&mut self, matrices: &[(String, Matrix)]) -> backprop::Result<()> {
        Ok(self.store_operands(matrices)?)
    }

    fn open_cells(&mut self, chunk: &Chunk<'_>) -> backprop::Result<Opened> {
        Ok(self.open_chunk(chunk)?)
    }

    fn save(&mut self, name: RecordName<'_>, record: &[u8]) -> backprop::Result<()> {
        Ok(self.store_record(name, record)?)
    }

    fn load(&mut self, name: RecordName<'_>) -> backprop::Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(self.load_record(name)?)
    }

    fn reveal_check(&mut self, name: &str, bit: &Matrix) -> backprop::Result<bool> {
        let (run, &share) = self.run.as_mut().zip(bit.words().first()).ok_or(Error::Malformed("check"))?;
        Ok(reveal_once(&mut self.party.link, self.party.role, run, name, share)?)
    }

    fn report(&mut self, progress: Progress) -> backprop::Result<()> {
        match &mut self.side {
            Side::Cloud(cloud) => Ok(cloud.host.progress(progress).map_err(Error::Host)?),
            Side::TrustAgent(_) => Ok(()),
        }
    }
}
