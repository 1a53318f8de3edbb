//! `forage completions`.

use std::io::Write;

use clap_complete::Shell;

#[derive(clap::Args)]
#[command(after_help = "For example:
  forage completions bash > ~/.local/share/bash-completion/completions/forage
  forage completions zsh > ~/.zfunc/_forage
  forage completions fish > ~/.config/fish/completions/forage.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> anyhow::Result<()> {
    // Into memory first, because `generate` panics if a reader such as `head` closes the pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "forage", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
