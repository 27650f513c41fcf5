//! Putting each Python frame below the call of the evaluator that runs it.

use perfloom_unwind::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The function of the interpreter that runs bytecode.
    Evaluator,
    /// Any other function of the interpreter.
    Interpreter,
    Other,
}

#[derive(Clone, Copy)]
pub struct Native {
    pub place: Place,
    /// The frame's part of the stack reaches from here to its caller's.
    pub sp: u64,
    pub role: Role,
}

/// As [`perfloom_cpython::Link`], with a frame's function as the binary of its place, and its line as the address.
#[derive(Clone, Copy)]
pub enum Step {
    Frame(Place),
    Entry { anchor: u64 },
}

/// A thread's Python frames, innermost first.
#[derive(Clone)]
pub struct Calls {
    pub steps: Vec<Step>,
    /// Whether they reach the thread's start.
    pub is_whole: bool,
    pub thread_name: Option<Vec<u8>>,
}

/// For each of `groups`, the position of the native frame that runs it, if that was found.
fn hosts(natives: &[Native], groups: &[&[Step]], is_all: bool) -> Vec<Option<usize>> {
    let anchor = |group: &&[Step]| if let Some(&Step::Entry { anchor }) = group.last() { anchor } else { 0 };
    if groups.iter().any(|group| anchor(group) != 0) {
        let holds = |position: usize, anchor| {
            natives[position].role != Role::Other
                && (natives[position].sp..natives[position + 1].sp).contains(&anchor)
        };
        let mut inmost = 0;
        let mut host = |anchor| {
            let found = (inmost..natives.len().saturating_sub(1)).find(|&position| holds(position, anchor));
            found.inspect(|&position| inmost = position)
        };
        return groups.iter().map(anchor).map(&mut host).collect();
    }
    let evaluators = Vec::from_iter((0..natives.len()).filter(|&at| natives[at].role == Role::Evaluator));
    // The innermost evaluator may have no frame yet, so counting starts outside. More evaluators than that without
    // a frame are those of a coroutine library, whose chains end early.
    let surplus = evaluators.len() as isize - groups.len() as isize;
    let shift = if is_all && surplus <= 1 { surplus } else { 0 };
    (0..groups.len()).map(|group| evaluators.get(group.checked_add_signed(shift)?).copied()).collect()
}

/// Fills `places` with both kinds of frame, and returns the position of the outermost Python frame. All three lists
/// are innermost first, and `steps` has a frame. `is_all` says that neither input is cut.
pub fn weave(
    natives: &[Native],
    steps: &[Step],
    is_all: bool,
    keeps_interpreter: bool,
    places: &mut Vec<Place>,
) -> usize {
    let groups = Vec::from_iter(steps.split_inclusive(|step| matches!(step, Step::Entry { .. })));
    let mut hosts = hosts(natives, &groups, is_all);
    // Frames without a host go with their callers, or else beyond all native frames.
    let mut outer = natives.len();
    hosts.iter_mut().rev().for_each(|host| outer = *host.get_or_insert(outer));

    places.clear();
    let (mut groups, mut outermost) = (groups.into_iter().zip(hosts).peekable(), 0);
    for position in 0..=natives.len() {
        while let Some((group, _)) = groups.next_if(|&(_, host)| host == Some(position)) {
            for step in group {
                if let Step::Frame(place) = *step {
                    outermost = places.len();
                    places.push(place);
                }
            }
        }
        // The program's entry point stays, so that stacks start alike however the interpreter was linked.
        let is_kept = keeps_interpreter || (is_all && position + 1 == natives.len());
        let kept = natives.get(position).filter(|native| is_kept || native.role == Role::Other);
        places.extend(kept.map(|native| native.place));
    }
    outermost
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a frame, innermost first. Of the native ones `E` is the evaluator and `i` other code of the
    /// interpreter. Among the Python frames a digit is an entry in that native frame, and `|` one without an anchor.
    fn woven(natives: &str, python: &str, is_all: bool, keeps_interpreter: bool) -> String {
        let place = |name: char| Place { binary: name.into(), address: 0 };
        let native = |(name, position): (char, u64)| {
            let role = [('E', Role::Evaluator), ('i', Role::Interpreter)].into_iter().find(|it| it.0 == name);
            Native {
                place: place(name),
                sp: 1000 + 100 * position,
                role: role.map_or(Role::Other, |it| it.1),
            }
        };
        let step = |name: char| match name.to_digit(10) {
            Some(position) => Step::Entry { anchor: 1050 + 100 * u64::from(position) },
            None if name == '|' => Step::Entry { anchor: 0 },
            None => Step::Frame(place(name)),
        };
        let (natives, mut places) = (Vec::from_iter(natives.chars().zip(0..).map(native)), Vec::new());
        weave(&natives, &Vec::from_iter(python.chars().map(step)), is_all, keeps_interpreter, &mut places);
        places.iter().filter_map(|place| char::from_u32(place.binary)).collect()
    }

    #[test]
    fn a_callback_lies_below_the_native_code_that_called_it() {
        for python in ["cb2a5", "c|a|"] {
            let expected = if python.contains('b') { "XcbYaZ" } else { "XcYaZ" };
            assert_eq!(woven("XiEYiEiZ", python, true, false), expected);
        }
        assert_eq!(woven("XiEYiEiZ", "cb2a5", true, true), "XicbEYiaEiZ");
    }

    #[test]
    fn an_evaluator_that_has_no_frame_yet_takes_none_from_its_callers() {
        assert_eq!(woven("EYEZ", "a|", true, false), "YaZ");
    }

    #[test]
    fn frames_whose_evaluator_is_not_in_the_stack_are_kept() {
        assert_eq!(woven("XEY", "c1b8a9", false, false), "XcYba");
        assert_eq!(woven("XEY", "c|b|a|", false, false), "XcYba");
        assert_eq!(woven("XEZ", "b|a|", true, false), "XbaZ");
    }
}
