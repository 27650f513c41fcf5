//! The calls between the functions of a GPU binary, without cycles.

use foldhash::HashMap;
use perfloom_symbols::Structure;

#[derive(Clone, Copy)]
pub struct Call {
    pub address: u64,
    /// The function that makes the call.
    pub caller: usize,
}

/// A function is identified by its position in the structure file.
pub struct CallGraph {
    positions: HashMap<u64, usize>,
    /// For each function, the calls to it from outside its cycle.
    own_callers: Vec<Vec<Call>>,
    /// For each function, the one that stands for its cycle. That is itself if it is in none.
    root_of: Vec<usize>,
    callees: Vec<Vec<usize>>,
}

/// Visits what can be reached from `start` and was not yet seen, and lists it in postorder.
fn visit(start: usize, edges: &[Vec<usize>], seen: &mut [bool], postorder: &mut Vec<usize>) {
    let mut path = Vec::new();
    if !std::mem::replace(&mut seen[start], true) {
        path.push((start, edges[start].iter()));
    }
    while let Some((function, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, edges[next].iter()));
            }
            None => {
                postorder.push(*function);
                path.pop();
            }
        }
    }
}

fn inverted(callers: &[Vec<Call>]) -> Vec<Vec<usize>> {
    let mut callees = vec![Vec::new(); callers.len()];
    for (callee, calls) in callers.iter().enumerate() {
        for call in calls {
            callees[call.caller].push(callee);
        }
    }
    callees
}

impl CallGraph {
    /// `None` if the structure file does not know the calls.
    pub fn of(structure: &Structure) -> Option<Self> {
        if !structure.has_calls && structure.calls.is_empty() {
            return None;
        }
        let count = structure.functions.len();
        let positions: HashMap<u64, usize> = structure.functions.iter().copied().zip(0..).collect();
        let mut callers = vec![Vec::new(); count];
        for call in &structure.calls {
            let callee = *positions.get(&call.callee)?;
            let caller = *positions.get(&call.caller)?;
            callers[callee].push(Call { address: call.address, caller });
        }

        // Kosaraju's algorithm. It meets each cycle at the member that the first search reached first.
        let upwards: Vec<Vec<usize>> =
            callers.iter().map(|calls| calls.iter().map(|call| call.caller).collect()).collect();
        let (downwards, mut seen, mut order) = (inverted(&callers), vec![false; count], Vec::new());
        (0..count).for_each(|function| visit(function, &upwards, &mut seen, &mut order));
        seen.fill(false);
        let mut root_of = vec![0; count];
        for root in order.into_iter().rev() {
            let mut members = Vec::new();
            visit(root, &downwards, &mut seen, &mut members);
            members.into_iter().for_each(|member| root_of[member] = root);
        }
        for (function, calls) in callers.iter_mut().enumerate() {
            calls.retain(|call| root_of[call.caller] != root_of[function]);
        }
        // A member is reached wherever its root is called. One edge says so, however many such calls there are.
        let mut callees = inverted(&callers);
        for (member, &root) in root_of.iter().enumerate() {
            if member != root && !callers[root].is_empty() {
                callees[root].push(member);
            }
        }
        Some(Self { positions, own_callers: callers, root_of, callees })
    }

    /// The calls to `function`. Those that enter its cycle at the root count as calls to every member.
    pub fn callers(&self, function: usize) -> impl Iterator<Item = &Call> {
        let root = self.root_of[function];
        let of_root = if root == function { &[][..] } else { &self.own_callers[root] };
        self.own_callers[function].iter().chain(of_root)
    }

    pub fn function_at(&self, structure: &Structure, address: u64) -> Option<usize> {
        self.positions.get(&structure.function_at(address)?).copied()
    }

    /// For each function, whether one of `kernels` leads to it. A kernel is called by no function.
    pub fn reached_from(&self, kernels: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut seen = vec![false; self.root_of.len()];
        for kernel in kernels.filter(|&kernel| self.callers(kernel).next().is_none()) {
            visit(kernel, &self.callees, &mut seen, &mut Vec::new());
        }
        seen
    }
}
