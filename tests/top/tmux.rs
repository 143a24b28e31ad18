//! `top` in a real terminal: a tmux server of the test's own.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use support::{DEADLINE, FXTAIL, clean_command, stdout_of, wait_for};

/// Runs `top`, then says how it ended and whether the terminal's modes are as they were.
const SCRIPT: &str = r#"ulimit -c 0; modes=$(stty -g); echo before
sh -c 'echo $$ >pid; exec "$@"' sh "$@"; status=$?
[ "$modes" = "$(stty -g)" ] && echo "restored after status $status"; read -r _"#;

pub struct Tmux(TempDir);

impl Tmux {
    pub fn top(width: u16, height: u16, urls: &[&str]) -> Tmux {
        let tmux = Tmux(TempDir::new().unwrap());
        let (width, height) = (width.to_string(), height.to_string());
        let session = ["new-session", "-d", "-x", &width, "-y", &height];
        tmux.run(&[&session[..], &["sh", "-c", SCRIPT, "sh", *FXTAIL, "top"], urls].concat());
        tmux
    }

    fn command(&self) -> std::process::Command {
        let mut command = clean_command("tmux");
        command.current_dir(&self.0).args(["-u", "-f", "/dev/null", "-S"]);
        command.arg(self.0.path().join("socket"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        stdout_of(self.command().args(arguments))
    }

    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    pub fn pid(&self) -> Pid {
        let read = || std::fs::read_to_string(self.0.path().join("pid")).ok()?.trim().parse().ok();
        Pid::from_raw(wait_for("top to start", read))
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// The screen, once it shows all of these.
    #[track_caller]
    pub fn wait_for(&self, texts: &[&str]) -> String {
        self.wait_until(|screen| texts.iter().all(|text| screen.contains(text)))
    }

    #[track_caller]
    pub fn wait_until(&self, holds: impl Fn(&str) -> bool) -> String {
        let start = std::time::Instant::now();
        loop {
            let screen = self.run(&["capture-pane", "-p"]);
            if holds(&screen) {
                return screen;
            }
            assert!(start.elapsed() < DEADLINE, "the screen stayed:\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }

    pub fn shows_green(&self) -> bool {
        let screen = self.run(&["capture-pane", "-p", "-e"]);
        screen.contains("[38;5;2m") || screen.contains("[32m")
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}
