//! Which of one vendor's GPUs are the job's, and what is recorded of them.
//!
//! A GPU is the job's if a scheduler has granted it, or if one of the job's processes has used it. One that a variable
//! merely picks counts once the job uses any GPU, as such variables are often set for a whole login.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use perfloom_recording_codec::host::monotonic_ns;
use perfloom_recording_codec::{Record, gpu};

use super::driver::{Device, Driver, Reading, User};
use super::vendor::Vendor;
use super::visibility::Environment;
use crate::procfs;

/// The kernel's fixed inode of the PID namespace that it starts with.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

#[derive(Default)]
struct State {
    is_granted: bool,
    is_picked: bool,
    was_held: bool,
    is_described: bool,
    lacks_busy_time: bool,
    /// The processes that were on it before the job could have been.
    strangers: Vec<u32>,
}

/// The job's part in a device at one instant.
struct Holding {
    pids: Vec<u32>,
    /// `None` if the driver does not tell.
    bytes: Option<u64>,
}

pub struct Fleet<'a> {
    vendor: Vendor,
    root: &'a Path,
    /// That of the job's first process.
    environment: &'a Environment,
    may_have_grant: bool,
    /// In a container, drivers give the host's pids or none, which say nothing to us.
    has_foreign_pids: bool,
    /// It is left alone until the job may have a GPU. `Err` once it has failed.
    driver: Option<Result<Box<dyn Driver>, ()>>,
    states: Vec<State>,
    /// The times of the first look and of the last.
    looked: Option<(u64, u64)>,
}

impl<'a> Fleet<'a> {
    /// `takes_grant` is false if a scheduler's numbers mean another vendor's GPUs.
    pub fn new(vendor: Vendor, root: &'a Path, environment: &'a Environment, takes_grant: bool) -> Self {
        Self {
            vendor,
            root,
            environment,
            may_have_grant: takes_grant && environment.may_have_grant(vendor),
            has_foreign_pids: fs::metadata("/proc/self/ns/pid")
                .is_ok_and(|it| it.ino() != INITIAL_PID_NAMESPACE),
            driver: None,
            states: Vec::new(),
            looked: None,
        }
    }

    /// Those of `pids` that have the driver open, or of which that cannot be told.
    fn clients(&self, pids: &[u32]) -> Vec<u32> {
        let is_driver = |entry: fs::DirEntry| {
            fs::read_link(entry.path())
                .is_ok_and(|file| self.vendor.device_files().iter().any(|it| file.ends_with(it)))
        };
        let is_client = |&pid: &u32| match fs::read_dir(procfs::directory(pid) + "/fd") {
            Ok(descriptors) => descriptors.flatten().any(is_driver),
            Err(cause) => cause.kind() == ErrorKind::PermissionDenied && !self.has_foreign_pids,
        };
        pids.iter().copied().filter(is_client).collect()
    }

    /// Returns why the GPUs cannot be read, if they cannot.
    fn connect(&mut self) -> Option<String> {
        let driver = match self.vendor.connect(self.root) {
            Ok(driver) => driver,
            Err(cause) => {
                self.driver = Some(Err(()));
                return Some(cause);
            }
        };
        let devices = driver.devices();
        let state = |device: &Device| State { lacks_busy_time: device.is_part(), ..State::default() };
        self.states = devices.iter().map(state).collect();
        for position in self.environment.granted(self.vendor, devices) {
            self.states[position].is_granted = self.may_have_grant;
        }
        for position in self.environment.picked(self.vendor, devices) {
            self.states[position].is_picked = true;
        }
        self.driver = Some(Ok(driver));
        None
    }

    /// Adds the records of one look at the job whose processes are `pids`.
    pub fn look(&mut self, pids: &[u32], out: &mut Vec<u8>) {
        let started = monotonic_ns();
        let may_have_gpu = self.driver.is_none() && (self.may_have_grant || !self.clients(pids).is_empty());
        if self.driver.is_none()
            && (may_have_gpu || self.has_foreign_pids)
            && let Some(cause) = self.connect()
        {
            if may_have_gpu {
                Record::GpuLoss { cause: cause.as_bytes() }.encode(out);
            } else {
                // Nothing is lost so far. It is tried once more if the job opens the driver.
                (self.driver, self.has_foreign_pids) = (None, false);
            }
        }
        let holdings = self.holdings(pids);
        let uses_any = self.states.iter().any(|state| state.was_held);
        for (position, holding) in holdings.into_iter().enumerate() {
            let state = &self.states[position];
            if state.is_granted || state.was_held || (state.is_picked && uses_any) {
                self.record(position, holding, out);
            }
        }
        self.looked = Some((self.looked.map_or(started, |(first, _)| first), started));
    }

    /// For each device, the job's part in it.
    fn holdings(&mut self, pids: &[u32]) -> Vec<Option<Holding>> {
        let Some(Ok(driver)) = &self.driver else { return Vec::new() };
        let users: Vec<Vec<User>> = (0..self.states.len()).map(|position| driver.users(position)).collect();
        let is_ours = |user: &&User| pids.contains(&user.pid);
        // A driver that names one process of the job uses our pids after all.
        self.has_foreign_pids &= !users.iter().flatten().any(|user| is_ours(&user));
        // In this order, a process that has just come to a GPU is among the clients.
        let clients = if self.has_foreign_pids { self.clients(pids) } else { Vec::new() };

        let mut holdings = Vec::new();
        for (position, users) in users.iter().enumerate() {
            let state = &mut self.states[position];
            let ours: Vec<&User> = users.iter().filter(is_ours).collect();
            let holding = if !self.has_foreign_pids {
                let (pids, bytes) =
                    (ours.iter().map(|user| user.pid).collect(), ours.iter().map(|user| user.bytes));
                let sum = bytes.reduce(|sum, bytes| sum?.checked_add(bytes?));
                sum.map(|bytes| Holding { pids, bytes })
            } else if clients.is_empty() {
                state.strangers = users.iter().map(|user| user.pid).collect();
                None
            } else {
                let has_newcomer = users.iter().any(|user| !state.strangers.contains(&user.pid));
                let works_for_nobody =
                    || users.is_empty() && (state.was_held || driver.read(position).busy_percent > Some(0));
                (has_newcomer || works_for_nobody()).then(|| Holding { pids: clients.clone(), bytes: None })
            };
            // A script may have set the variables between the job's start and its program's.
            if let Some(holding) = holding.as_ref().filter(|_| !std::mem::replace(&mut state.was_held, true))
            {
                let environments = holding.pids.iter().filter_map(|&pid| Environment::of(pid));
                for picked in environments.flat_map(|it| it.picked(self.vendor, driver.devices())) {
                    self.states[picked].is_picked = true;
                }
            }
            holdings.push(holding);
        }
        holdings
    }

    fn record(&mut self, position: usize, holding: Option<Holding>, out: &mut Vec<u8>) {
        let Some(Ok(driver)) = &self.driver else { return };
        let (state, number) = (&mut self.states[position], 2 * position as u64 + self.vendor as u64);
        // What others do on a GPU that is not set aside for the job is none of its business.
        let is_read = state.is_granted || holding.is_some();
        let reading = if is_read || !state.is_described { driver.read(position) } else { Reading::default() };
        if !state.is_described {
            state.lacks_busy_time |= reading.busy_percent.is_none();
        }
        let unused = Reading { busy_percent: (!state.lacks_busy_time).then_some(0), ..Reading::default() };
        let sample = |time, reading: &Reading, holding: Option<&Holding>| Record::GpuSample {
            number,
            time,
            is_held: holding.is_some().into(),
            busy_percent: gpu::optional(reading.busy_percent),
            own_bytes: gpu::optional(holding.map_or(Some(0), |it| it.bytes.or(reading.used_bytes))),
            used_bytes: gpu::optional(reading.used_bytes),
            milliwatts: gpu::optional(reading.milliwatts),
        };
        if !std::mem::replace(&mut state.is_described, true) {
            let Device { index, uuid, name, .. } = &driver.devices()[position];
            let (index, uuid, name) = (*index as u64, uuid.as_bytes(), name.as_bytes());
            let (is_granted, capacity) = (state.is_granted.into(), reading.capacity.unwrap_or(0));
            Record::Gpu { number, index, is_granted, capacity, uuid, name }.encode(out);
            // The earlier looks found that the job was not using it.
            for time in self.looked.into_iter().flat_map(|(first, last)| [first, last]) {
                sample(time, &unused, None).encode(out);
            }
        }
        sample(monotonic_ns(), if is_read { &reading } else { &unused }, holding.as_ref()).encode(out);
    }
}
