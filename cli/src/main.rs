//! The `sateen` command.

fn main() -> std::process::ExitCode {
    sateen_cli::main()
}
