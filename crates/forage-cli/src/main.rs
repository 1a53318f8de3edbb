use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    forage_cli::main(&std::env::args_os().collect::<Vec<_>>()).into()
}
