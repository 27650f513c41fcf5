//! Reading a thread's Python frames from the recorder, without stopping the thread.

use std::rc::Rc;

use foldhash::HashMap;
use perfloom_cpython::{Interpreter, LONGEST_TEXT, Link, MOST_FRAMES, Memory, Reader, ThreadIdentity, Torn};
use perfloom_unwind::{Place, read_process};

use super::functions::Functions;
use super::moment::{Evaluator, Recent, Sighting};
use super::weave::{Calls, Step};
use crate::procfs;
use crate::sampler::log::Log;

const PAGE: usize = 4096;

/// It bounds the memory of one reading.
const MOST_PAGES: usize = 1024;

/// A running thread that is caught in the middle of a call or a return is read again.
const ATTEMPTS: usize = 3;

/// A process's memory. Each page is read once, so frames that share one are of one moment.
struct Pages {
    pid: u32,
    pages: HashMap<u64, Box<[u8; PAGE]>>,
}

impl Memory for Pages {
    fn read(&mut self, mut address: u64, mut into: &mut [u8]) -> Result<(), Torn> {
        while !into.is_empty() {
            let offset = address as usize % PAGE;
            let start = address - offset as u64;
            if !self.pages.contains_key(&start) {
                let mut page = Box::new([0; PAGE]);
                if read_process(self.pid, start, &mut page[..]) < PAGE {
                    return Err(Torn);
                }
                if self.pages.len() >= MOST_PAGES {
                    self.pages.clear();
                }
                self.pages.insert(start, page);
            }
            let (part, rest) = into.split_at_mut(into.len().min(PAGE - offset));
            part.copy_from_slice(&self.pages[&start][offset..][..part.len()]);
            (address, into) = (address.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }
}

pub struct Observer {
    interpreter: Interpreter,
    pid: u32,
    identity: ThreadIdentity,
    /// Where the interpreter last kept the thread's state.
    state: u64,
    recent: Recent,
}

impl Observer {
    pub fn new(interpreter: Interpreter, pid: u32, tid: u32) -> Self {
        Self {
            interpreter,
            pid,
            identity: ThreadIdentity::Id(procfs::innermost_id(tid)),
            state: 0,
            recent: Recent::default(),
        }
    }

    pub fn interpreter(&self) -> &Interpreter {
        &self.interpreter
    }

    fn pages(&self) -> Pages {
        Pages { pid: self.pid, pages: HashMap::default() }
    }

    /// The thread's frames as they are now, with the code of each. `None` if it runs no Python.
    fn read(
        &mut self,
        functions: &mut Functions,
        log: &mut Log,
    ) -> Result<Option<(Calls, Vec<Sighting>)>, Torn> {
        let pages = &mut self.pages();
        let reader = &mut Reader::new(&self.interpreter, pages);
        let Some(state) = reader.find_thread(self.identity, self.state) else { return Ok(None) };
        self.state = state;
        // The chain changes far faster than what it points to, so all of it is read first.
        let mut chain = reader.chain(state)?;
        let links = std::iter::from_fn(|| chain.next(reader).transpose()).take(MOST_FRAMES);
        let links: Vec<Link> = links.collect::<Result<_, _>>()?;

        let (mut steps, mut sightings, mut outermost) = (Vec::new(), Vec::new(), None);
        let (name, file) = (&mut [0; LONGEST_TEXT], &mut [0; LONGEST_TEXT]);
        for &link in &links {
            match link {
                Link::Entry { anchor } => steps.push(Step::Entry { anchor }),
                Link::Frame(frame) => {
                    let Some(code) = reader.code(&frame)? else { continue };
                    let (name, file) = (reader.text(code.name, name)?, reader.text(code.file, file)?);
                    let address = reader.line(&frame, &code)?.into();
                    let instruction = code.bytecode.start.wrapping_add(reader.offset(&frame, &code));
                    sightings.push(Sighting { frame, code: code.clone(), instruction, step: steps.len() });
                    steps.push(Step::Frame(Place {
                        binary: functions.module(name, file, code.first_line, self.pid, log),
                        address,
                    }));
                    outermost = Some(frame);
                }
            }
        }
        let thread_name = outermost.and_then(|frame| reader.thread_name(&frame));
        let thread_name = thread_name.and_then(|address| Some(reader.text(address, name).ok()?.to_vec()));
        Ok(Some((Calls { steps, is_whole: links.len() < MOST_FRAMES, thread_name }, sightings)))
    }

    pub fn read_blocked(&mut self, functions: &mut Functions, log: &mut Log) -> Result<Option<Calls>, Torn> {
        Ok(self.read(functions, log)?.map(|(calls, _)| calls))
    }

    /// The frames of a sample's moment. Where the sample does not tell them, those stand in that are nearest in time:
    /// `nearer` if it is given, and else the present ones.
    pub fn read_running(
        &mut self,
        evaluator: &Evaluator,
        nearer: Option<&Calls>,
        functions: &mut Functions,
        log: &mut Log,
    ) -> Result<Option<Calls>, Torn> {
        let now = (0..ATTEMPTS).find_map(|_| self.read(functions, log).ok()).ok_or(Torn);
        if let Ok(Some((calls, sightings))) = &now
            && calls.is_whole
        {
            self.recent.learn(Rc::from(&calls.steps[..]), sightings, evaluator);
        }
        let pages = &mut self.pages();
        let then = self.recent.steps_at(evaluator, &mut Reader::new(&self.interpreter, pages));
        match (then, now) {
            (Some(steps), now) => {
                let thread_name = now.ok().flatten().and_then(|(calls, _)| calls.thread_name);
                Ok(Some(Calls { steps, is_whole: true, thread_name }))
            }
            (None, _) if nearer.is_some() => Ok(nearer.cloned()),
            (None, now) => now.map(|now| now.map(|(calls, _)| calls)),
        }
    }
}
