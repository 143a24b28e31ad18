//! The flags that `watch`, `run` and `demo` share. They override the configuration file.

use std::path::PathBuf;

use super::Config;
use crate::server;
use crate::starpu::Release;

#[derive(clap::Args)]
#[group(id = "daemon")]
pub struct Flags {
    /// Configuration file; config.example.toml shows every key
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Folder in which each run gets a folder with its paje.trace [default: ./fxtail-output]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Write no Paje files
    #[arg(long)]
    pub no_paje: bool,
    /// Also write a growing trace.pftrace for each run, for ui.perfetto.dev
    #[arg(long)]
    perfetto: bool,
    /// Run `fxtail convert` on each job, at low priority, once all its ranks have ended
    #[arg(long)]
    convert: bool,
    /// Read records as this StarPU wrote them, whatever the trace shows
    #[arg(long, value_name = "RELEASE")]
    layout: Option<Release>,
    /// Count tasks whose names carry coordinates, as dgemm( A(1, 2) ), under their codelet's name
    #[arg(long)]
    group_names: bool,
    #[command(flatten)]
    serve: server::Flags,
    #[command(flatten)]
    push: server::PushFlags,
}

impl Flags {
    pub fn into_config(self) -> anyhow::Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        config.output.dir = self.output.or(config.output.dir);
        config.output.paje &= !self.no_paje;
        config.output.perfetto |= self.perfetto;
        config.convert.enabled |= self.convert;
        config.watch.layout = self.layout.or(config.watch.layout);
        config.watch.group_names |= self.group_names;
        self.serve.apply(&mut config.server, &mut config.metrics);
        self.push.apply(&mut config.metrics);
        Ok(config)
    }
}
