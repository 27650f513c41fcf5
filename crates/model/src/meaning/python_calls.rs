//! What the functions of Python's own library do.

use crate::codes::{Activity, Mechanism};

/// By how the path of a file ends, and a function's name without its class, which Python has kept only since 3.11.
#[rustfmt::skip]
const CALLS: [(&str, &[&str], Activity, Mechanism); 7] = [
    ("importlib._bootstrap>", &["_find_and_load"], Activity::COMPUTE, Mechanism::IMPORT),
    ("/queue.py", &["get"], Activity::THREAD_WAIT, Mechanism::EMPTY_QUEUE),
    ("/queue.py", &["put"], Activity::THREAD_WAIT, Mechanism::FULL_QUEUE),
    ("/multiprocessing/queues.py", &["get"], Activity::THREAD_WAIT, Mechanism::EMPTY_QUEUE),
    ("/multiprocessing/queues.py", &["put"], Activity::THREAD_WAIT, Mechanism::FULL_QUEUE),
    ("/multiprocessing/connection.py", &["recv", "recv_bytes"], Activity::THREAD_WAIT, Mechanism::EMPTY_QUEUE),
    ("/multiprocessing/connection.py", &["send", "send_bytes"], Activity::THREAD_WAIT, Mechanism::FULL_QUEUE),
];

/// The name of the code at the top level of a file.
const MODULE_BODY: &str = "<module>";

pub(super) fn look_up(name: &str, file: &str) -> Option<(Activity, Mechanism)> {
    let function = name.rsplit('.').next()?;
    let &(_, _, activity, mechanism) = CALLS
        .iter()
        .find(|(ending, functions, ..)| file.ends_with(ending) && functions.contains(&function))?;
    Some((activity, mechanism))
}

pub fn is_module_body(name: &str) -> bool {
    name == MODULE_BODY
}

#[test]
fn a_function_counts_only_in_its_own_file() {
    let mechanism = |name, file| look_up(name, file).map(|(_, mechanism)| mechanism);
    assert_eq!(mechanism("Queue.get", "/usr/lib/python3.11/queue.py"), Some(Mechanism::EMPTY_QUEUE));
    assert_eq!(mechanism("put", "/usr/lib/python3.9/multiprocessing/queues.py"), Some(Mechanism::FULL_QUEUE));
    assert_eq!(mechanism("Cache.get", "/home/me/work_queue.py"), None);
}
