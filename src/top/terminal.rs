//! The live view's loop: it takes over the terminal, and gives it back however it ends.

use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use super::node::ShownNode;
use super::screen::Screen;
use super::{Client, NodeAddress};

const REDRAW: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(4);

type Nodes = Arc<Mutex<Vec<ShownNode>>>;

enum Input {
    Key(KeyEvent),
    Signal(i32),
    Resize,
}

/// `saved` has the runs that were read from files.
pub fn show(
    targets: Vec<NodeAddress>,
    client: Client,
    saved: Option<ShownNode>,
) -> anyhow::Result<ExitCode> {
    let nodes: Nodes = Arc::new(Mutex::new(
        targets.iter().map(|to| ShownNode::new(&to.label)).chain(saved).collect(),
    ));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let shared = nodes.clone();
    thread::spawn(move || {
        let each = targets.iter().enumerate().map(|(at, to)| follow(to, &client, &shared, at));
        runtime.block_on(futures_util::future::join_all(each))
    });

    let inputs = inputs()?;
    let mut display = Display::open()?;
    let mut screen = Screen::default();
    loop {
        display.0.draw(|frame| screen.draw(frame, &nodes.lock()))?;
        let signal = match inputs.recv_timeout(REDRAW) {
            Ok(Input::Signal(signal)) => signal,
            Ok(Input::Key(key)) => {
                match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                    (KeyCode::Char('q'), _) | (KeyCode::Char('c'), true) => {
                        return Ok(ExitCode::SUCCESS);
                    }
                    (KeyCode::Char('z'), true) => SIGTSTP,
                    (KeyCode::Char('l'), true) => {
                        let area = display.0.get_frame().area();
                        display.0.resize(area)?;
                        continue;
                    }
                    (code, _) => {
                        screen.press(code, &nodes.lock());
                        continue;
                    }
                }
            }
            Ok(Input::Resize) | Err(_) => continue,
        };
        drop(display);
        // Only SIGTSTP comes back from this.
        signal_hook::low_level::emulate_default_handler(signal)?;
        display = Display::open()?;
    }
}

async fn follow(target: &NodeAddress, client: &Client, nodes: &Nodes, index: usize) {
    let mut pause = FIRST_RETRY;
    loop {
        let error = match client.connect(target).await {
            Err(error) => error,
            Ok(mut socket) => loop {
                match client.receive(&mut socket).await {
                    Ok(update) => nodes.lock()[index].take(update),
                    Err(error) => break error,
                }
                pause = FIRST_RETRY;
            },
        };
        nodes.lock()[index].fail(&error);
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LAST_RETRY);
    }
}

/// Keys are read on a thread of their own: on a terminal that has gone, that read never returns.
fn inputs() -> anyhow::Result<Receiver<Input>> {
    let (keys, inputs) = mpsc::channel();
    let signalled = keys.clone();
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    thread::spawn(move || {
        signals.forever().try_for_each(|signal| signalled.send(Input::Signal(signal)))
    });
    thread::spawn(move || {
        loop {
            let _ = match event::read() {
                Ok(Event::Key(key)) => keys.send(Input::Key(key)),
                Ok(_) => keys.send(Input::Resize),
                Err(_) => return keys.send(Input::Signal(SIGHUP)),
            };
        }
    });
    Ok(inputs)
}

/// The terminal in raw mode, on its alternate screen. ratatui's own clean-up prints its failures,
/// which panics once the terminal has gone.
struct Display(ManuallyDrop<DefaultTerminal>);

impl Display {
    fn open() -> anyhow::Result<Display> {
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore());
        Ok(Display(ManuallyDrop::new(terminal.context("cannot use the terminal; try --once")?)))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        let _ = ratatui::try_restore();
    }
}
