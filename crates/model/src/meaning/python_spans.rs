//! The calls in which a Python thread blocks, as the tracers of PyTorch, JAX and viztracer name their spans.

/// Each module, file or type with its functions that do nothing but wait.
#[rustfmt::skip]
const BLOCKING: [(&str, &[&str]); 22] = [
    ("time", &["sleep"]),
    ("threading", &["wait", "wait_for", "join", "_wait_for_tstate_lock", "acquire"]),
    ("_thread.lock", &["acquire", "acquire_lock", "__enter__"]),
    ("_thread.RLock", &["acquire", "__enter__", "_acquire_restore"]),
    ("_thread._ThreadHandle", &["join"]),
    ("_multiprocessing.SemLock", &["acquire", "__enter__"]),
    ("_queue.SimpleQueue", &["get"]),
    ("queue", &["get", "join"]),
    ("multiprocessing/queues", &["get"]),
    ("multiprocessing/synchronize", &["wait", "__enter__"]),
    ("multiprocessing/connection", &["wait", "poll", "_poll", "_recv"]),
    ("multiprocessing/popen_fork", &["wait", "poll"]),
    ("concurrent/futures/_base", &["wait", "result"]),
    ("subprocess", &["wait", "_wait", "_try_wait"]),
    ("selectors", &["select"]),
    ("select", &["select"]),
    ("select.poll", &["poll"]),
    ("select.epoll", &["poll"]),
    ("_socket.socket", &["_accept"]),
    ("posix", &["wait", "wait4", "waitid", "waitpid"]),
    ("_signal", &["pause", "sigwait"]),
    // PyTorch does not give the module of a built-in function, nor JAX the type of a built-in method.
    ("", &["sleep", "select", "waitpid", "acquire"]),
];

/// Takes a span's name apart into where its function is, and the function.
fn place_and_function(name: &str) -> Option<(&str, &str)> {
    // PyTorch: `<built-in function sleep>`, `<built-in method acquire of _thread.lock object at 0x7f>`.
    if let Some(rest) = name.strip_prefix("<built-in ") {
        let mut words = rest.trim_end_matches('>').split(' ');
        let function = words.nth(1)?;
        return Some((words.nth(1).unwrap_or_default(), function));
    }
    // JAX: `$threading.py:323 wait`, `$time sleep`, `$<unknown> acquire`.
    if let Some(rest) = name.strip_prefix('$') {
        let (place, function) = rest.split_once(' ')?;
        return Some((if place == "<unknown>" { "" } else { place.split(".py:").next()? }, function));
    }
    // PyTorch: `threading.py(359): wait`.
    if let Some((file, rest)) = name.split_once(".py(") {
        return Some((file, rest.split_once("): ")?.1));
    }
    // viztracer: `Condition.wait (/usr/lib/python3.11/threading.py:288)`.
    if let Some((qualified, rest)) = name.split_once(" (") {
        return Some((rest.rsplit_once(".py:")?.0, qualified.rsplit('.').next()?));
    }
    // viztracer: `_thread.lock.acquire`.
    name.rsplit_once('.').filter(|(place, _)| !place.is_empty())
}

/// A file counts if it is named alone, or lies directly in a Python's library. A program may have a `queue.py` too.
fn is_place(place: &str, known: &str) -> bool {
    let Some(directory) = place.strip_suffix(known) else { return false };
    let innermost = directory.strip_suffix('/').and_then(|directory| directory.rsplit('/').next());
    directory.is_empty() || innermost.is_some_and(|name| name.starts_with("python3") || name == "Lib")
}

pub(super) fn is_blocking(name: &str) -> bool {
    place_and_function(name).is_some_and(|(place, function)| {
        BLOCKING.iter().any(|(known, functions)| is_place(place, known) && functions.contains(&function))
    })
}

#[test]
fn each_tracers_spelling_is_known_and_a_programs_own_functions_are_not() {
    let blocking = [
        "threading.py(359): wait",
        "multiprocessing/connection.py(423): _poll",
        "<built-in function sleep>",
        "<built-in method acquire of _thread.lock object at 0x7f00>",
        "$threading.py:323 wait",
        "$<unknown> acquire",
        "Condition.wait (/usr/lib/python3.11/threading.py:288)",
        "_multiprocessing.SemLock.__enter__",
    ];
    let working = [
        "sleep",
        "train.py(12): wait",
        "app/queue.py(9): get",
        "get (/home/me/queue.py:9)",
        "<built-in method select of Tensor object at 0x7f00>",
        "aten::select",
    ];
    blocking.into_iter().for_each(|name| assert!(is_blocking(name), "{name}"));
    working.into_iter().for_each(|name| assert!(!is_blocking(name), "{name}"));
}
