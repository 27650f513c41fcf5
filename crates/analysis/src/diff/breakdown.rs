//! One metric of all runs, by name and by path. Names alone tie the runs together, as addresses, lines
//! and the names of binaries differ between builds.

use foldhash::HashMap;

use super::noise::Amount;
use super::noise::Unit;

pub const ROOT: usize = 0;

/// A longer path is shown by its end, so that a listing does not grow with the square of the depth.
const NAMES_SHOWN: usize = 64;

#[derive(Clone, Copy)]
pub struct Node {
    /// A parent comes before its children.
    pub parent: usize,
    pub name: usize,
}

/// What is known of a name besides its figures. The latest run that has the name says it.
#[derive(Clone, Default)]
pub struct Traits {
    /// Whether it is code that the user wrote.
    pub is_users: bool,
    /// Whether it waits for another rank, thread or device, or passes messages.
    pub is_waiting: bool,
    /// Where to look for it, such as `mesh.c:40`. It is empty if that is not known.
    pub place: String,
}

/// The paths of all runs. The root has name 0, which nothing else has.
pub struct Tree {
    pub names: Vec<String>,
    /// There is one for each name.
    pub traits: Vec<Traits>,
    pub nodes: Vec<Node>,
    /// The name that stands in for time without samples, if any run has such time.
    pub unplaced: Option<usize>,
    name_index: HashMap<String, usize>,
    node_index: HashMap<(usize, usize), usize>,
}

impl Tree {
    pub fn name(&mut self, text: &str) -> usize {
        self.name_index.get(text).copied().unwrap_or_else(|| {
            self.name_index.insert(text.to_owned(), self.names.len());
            self.names.push(text.to_owned());
            self.traits.push(Traits::default());
            self.names.len() - 1
        })
    }

    /// What calls itself stays one step, as its depth varies between runs.
    pub fn child(&mut self, parent: usize, name: usize) -> usize {
        if self.nodes[parent].name == name {
            return parent;
        }
        *self.node_index.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { parent, name });
            self.nodes.len() - 1
        })
    }

    pub fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        (1..self.nodes.len()).for_each(|node| children[self.nodes[node].parent].push(node));
        children
    }

    /// The node and all above it but the root.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node].parent))
            .take_while(|&node| node != ROOT)
    }

    pub fn title(&self, node: usize) -> &str {
        &self.names[self.nodes[node].name]
    }

    /// The path to a node, written as `main;solve;dot`.
    pub fn path(&self, node: usize) -> String {
        let mut names: Vec<&str> =
            self.lineage(node).take(NAMES_SHOWN + 1).map(|it| self.title(it)).collect();
        names.iter_mut().skip(NAMES_SHOWN).for_each(|name| *name = "...");
        names.reverse();
        names.join(";")
    }

    /// The sum of `own` over each node's subtree.
    pub fn inclusive(&self, mut own: Vec<Amount>) -> Vec<Amount> {
        for node in (1..own.len()).rev() {
            let below = own[node];
            own[self.nodes[node].parent] += below;
        }
        own
    }

    /// Whether each node lies within a wait. A runtime may call the user's code back, which is work again.
    pub fn nodes_in_waits(&self) -> Vec<bool> {
        let mut is_in_wait = vec![false; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().skip(1) {
            let traits = &self.traits[node.name];
            is_in_wait[at] = traits.is_waiting || (is_in_wait[node.parent] && !traits.is_users);
        }
        is_in_wait
    }

    /// By name, the inclusive sum of `own` outside of waits.
    pub fn work_by_name(&self, own: &[Amount]) -> Vec<Amount> {
        let work = own
            .iter()
            .zip(self.nodes_in_waits())
            .map(|(&own, waits)| if waits { Amount::default() } else { own });
        self.outermost_by_name(&self.inclusive(work.collect()))
    }

    /// By name, the sum of `amounts` over the nodes that have no other of their name above them.
    pub fn outermost_by_name(&self, amounts: &[Amount]) -> Vec<Amount> {
        enum Visit {
            Enter(usize),
            Leave(usize),
        }
        let children = self.children();
        let mut sums = vec![Amount::default(); self.names.len()];
        // For each name, this counts the nodes of that name on the path to the current one.
        let mut open = vec![0; self.names.len()];
        let mut pending = vec![Visit::Enter(ROOT)];
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Enter(node) => {
                    let name = self.nodes[node].name;
                    if open[name] == 0 {
                        sums[name] += amounts[node];
                    }
                    open[name] += 1;
                    pending.push(Visit::Leave(node));
                    pending.extend(children[node].iter().copied().map(Visit::Enter));
                }
                Visit::Leave(node) => open[self.nodes[node].name] -= 1,
            }
        }
        sums
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Spans,
    Samples,
    Blocked,
    Mpi,
    /// The memory that was held at some instant.
    Held,
    /// The memory that was asked for, however soon it was freed.
    Allocated,
    Files,
}

impl Source {
    /// Whether its figures are plain sums by name, of which none lies within another.
    pub fn is_flat(self) -> bool {
        !matches!(self, Self::Spans | Self::Samples | Self::Blocked)
    }
}

/// One run's figures. Names and nodes that only later runs have are missing at the end.
#[derive(Default)]
pub struct Values {
    /// `own`, `inclusive`, `work` and `counts` are indexed by name.
    pub own: Vec<Amount>,
    pub inclusive: Vec<Amount>,
    /// The part of `inclusive` that is no waiting.
    pub work: Vec<Amount>,
    /// How many spans have the name.
    pub counts: Vec<Amount>,
    /// The inclusive amount of each node.
    pub paths: Vec<Amount>,
    pub samples: f64,
    /// How many tracks have spans.
    pub tracks: usize,
}

pub type Column = fn(&Values) -> &[Amount];

pub struct Breakdown {
    pub metric: String,
    /// What a sentence calls the metric.
    pub noun: String,
    pub unit: Unit,
    pub source: Source,
    pub tree: Tree,
    /// A run that did not measure the metric has `None`.
    runs: Vec<Option<Values>>,
}

impl Breakdown {
    pub fn new(metric: &str, unit: Unit, source: Source) -> Self {
        let (names, nodes) = (vec!["all".to_owned()], vec![Node { parent: ROOT, name: 0 }]);
        let tree = Tree {
            names,
            traits: vec![Traits::default()],
            nodes,
            unplaced: None,
            name_index: HashMap::default(),
            node_index: HashMap::default(),
        };
        Self { metric: metric.to_owned(), noun: metric.to_owned(), unit, source, tree, runs: Vec::new() }
    }

    pub fn set(&mut self, run: usize, values: Values) {
        self.runs.resize_with(run + 1, || None);
        self.runs[run] = Some(values);
    }

    pub fn values(&self, run: usize) -> Option<&Values> {
        self.runs.get(run)?.as_ref()
    }

    pub fn amount(&self, run: usize, column: Column, at: usize) -> Amount {
        self.values(run).and_then(|values| column(values).get(at)).copied().unwrap_or_default()
    }

    pub fn samples(&self, run: usize) -> f64 {
        self.values(run).map_or(0.0, |values| values.samples)
    }
}
