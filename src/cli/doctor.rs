//! `motiftok doctor`

use clap::Args;

use super::console::print;
use crate::bench::Diagnosis;
use crate::error::Result;

/// Say which engines work here, and why the others do not
#[derive(Args)]
#[command(after_help = "Example:\n  motiftok doctor")]
pub struct DoctorCommand {}

impl DoctorCommand {
    pub fn run(self) -> Result<()> {
        let diagnosis = Diagnosis::make()?;
        print(&diagnosis)?;
        diagnosis.verdict()
    }
}
