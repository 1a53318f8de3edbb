//! `forage simulate`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &crate::Common) -> anyhow::Result<()> {
    anyhow::bail!("not available in this build")
}
