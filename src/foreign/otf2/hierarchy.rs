//! Arranges an archive's locations as tracks, in one of the ways that `otf22paje` offers.

use std::sync::Arc;

use foldhash::HashMap;

use super::definitions::Definitions;
use crate::pipeline::slices::{SliceTrack, Slices, TrackId, TrackKind};

/// A system tree that is deeper than this has a circle.
const MAX_TREE_DEPTH: usize = 32;

#[derive(Clone, Debug, Default)]
pub enum Hierarchy {
    /// The archive's own tree of machines, with the threads as its leaves.
    #[default]
    SystemTree,
    /// The processes alone.
    Flat,
    /// The processes under their hosts, and these under the dotted parts of their names.
    Hosts(Vec<String>),
}

impl Hierarchy {
    /// From an MPI host file: a host's full name starts each line.
    pub fn of_host_file(text: &str) -> Result<Hierarchy, String> {
        let lines = crate::text::lines_that_count(text);
        let names = lines.filter_map(|(_, line)| line.split([' ', '\t', ':']).next());
        let names: Vec<_> = names.map(String::from).collect();
        if names.is_empty() { Err("it names no host".into()) } else { Ok(Hierarchy::Hosts(names)) }
    }

    /// The name of each location's track, in the order of their ids.
    pub(super) fn names(&self, definitions: &Definitions) -> Vec<Arc<str>> {
        let mut has_first = foldhash::HashSet::default();
        let name = |(id, process): (&u64, &u64)| {
            let stands_for_process =
                !matches!(self, Hierarchy::SystemTree) && has_first.insert(*process);
            match definitions.processes.get(process) {
                Some(process) if stands_for_process => definitions.string(process.name).into(),
                _ => format!("t{id}").into(),
            }
        };
        definitions.locations.iter().map(name).collect()
    }

    /// Adds all tracks, and gives each location's in the order of their ids.
    pub(super) fn add_tracks(
        &self,
        definitions: &Definitions,
        names: &[Arc<str>],
        slices: &mut Slices,
    ) -> Vec<TrackId> {
        let mut builder = Builder { definitions, slices, groups: HashMap::default() };
        let mut process_tracks = HashMap::default();
        let mut tracks = Vec::new();
        for ((location, process), name) in definitions.locations.iter().zip(names) {
            let node = definitions.processes.get(process).map(|process| process.node);
            let (own_kind, class) = match definitions.recorders.contains(location) {
                true => (TrackKind::Group, "recorder"),
                false => (TrackKind::Thread, "thread"),
            };
            let thread = |parent| SliceTrack { parent, name, kind: own_kind, class };
            let kind = TrackKind::Process;
            let track = match (self, process_tracks.get(process)) {
                (Hierarchy::SystemTree, _) => thread(builder.system_node(node)),
                (_, Some(&first)) => thread(Some(first)),
                (Hierarchy::Flat, None) => SliceTrack { parent: None, name, kind, class: "P" },
                (Hierarchy::Hosts(hosts), None) => {
                    SliceTrack { parent: builder.host(node, hosts), name, kind, class: "P" }
                }
            };
            let id = builder.slices.add_track(0, &track);
            process_tracks.entry(process).or_insert(id);
            tracks.push(id);
        }
        tracks
    }
}

struct Builder<'a> {
    definitions: &'a Definitions,
    slices: &'a mut Slices,
    /// By parent and name.
    groups: HashMap<(Option<TrackId>, String), TrackId>,
}

impl Builder<'_> {
    fn group(&mut self, parent: Option<TrackId>, name: &str, class: &str) -> Option<TrackId> {
        let track = SliceTrack { parent, name, kind: TrackKind::Group, class };
        let entry = self.groups.entry((parent, name.into()));
        Some(*entry.or_insert_with(|| self.slices.add_track(0, &track)))
    }

    fn system_node(&mut self, node: Option<u64>) -> Option<TrackId> {
        let definitions = self.definitions;
        let leaf = definitions.nodes.get(&node?);
        let upwards = std::iter::successors(leaf, |node| definitions.nodes.get(&node.parent));
        let path: Vec<_> = upwards.take(MAX_TREE_DEPTH).collect();
        path.iter().rev().fold(None, |parent, node| {
            self.group(parent, definitions.string(node.name), definitions.string(node.class))
        })
    }

    /// A host that the file does not list stands at the top, under its own name.
    fn host(&mut self, node: Option<u64>, hosts: &[String]) -> Option<TrackId> {
        let definitions = self.definitions;
        let own = definitions.string(definitions.nodes.get(&node?)?.name);
        // Score-P calls a host "node NAME".
        let short = own.strip_prefix("node ").unwrap_or(own).split('.').next()?;
        let listed = hosts.iter().find(|host| host.split('.').next() == Some(short));
        let parts: Vec<_> = listed.map_or(short, String::as_str).split('.').collect();
        parts.iter().enumerate().rev().fold(None, |parent, (level, name)| match level {
            0 => self.group(parent, name, "H"),
            _ => self.group(parent, name, &format!("L{level}")),
        })
    }
}
