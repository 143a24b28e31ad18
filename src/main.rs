fn main() -> std::process::ExitCode {
    fxtail::main()
}
