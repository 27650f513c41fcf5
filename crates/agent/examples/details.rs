//! How a probe times a call by itself, and writes it afterwards with its arguments and its call stack.

use std::time::Duration;

use perfloom_agent::call_stack;
use perfloom_agent::details::{Argument, Details, Value};
use perfloom_agent::events::{self, Event};
use perfloom_agent::name::Name;
use perfloom_recording_codec::host::monotonic_ns;

#[inline(never)]
fn exchange() {
    let start = monotonic_ns();
    std::thread::sleep(Duration::from_millis(5));
    let after = |nanoseconds: u64| Details { time: Some(start + nanoseconds), ..Details::NONE };

    let arguments = [
        Argument { key: "peer", value: Value::Signed(-3) },
        Argument { key: "file", value: Value::Text(b"mesh.h5") },
    ];
    call_stack::with_current(|stack| {
        events::record(
            Event::Begin(Name::lasting(b"call")),
            &Details { arguments: &arguments, stack, ..after(0) },
        );
    });
    events::record(Event::Begin(Name::lasting(b"inner")), &after(1000));
    events::record(Event::End, &after(2000));
    let results = [Argument { key: "received", value: Value::Bytes(4096) }];
    events::record(Event::End, &Details { arguments: &results, ..after(3_000_000) });

    let residual = [Argument { key: "residual", value: Value::Float(0.25) }];
    events::mark(Name::lasting(b"converged"), &Details { arguments: &residual, ..after(0) });
}

fn main() {
    exchange();
}
