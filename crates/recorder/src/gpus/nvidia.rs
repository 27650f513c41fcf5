//! NVIDIA's GPUs, through the driver's library NVML. Functions and structures are as `nvml.h` declares them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

use super::driver::{Device, Driver, Reading, User};

const LIBRARY: &str = "libnvidia-ml.so.1";

const SUCCESS: c_int = 0;
const INSUFFICIENT_SIZE: c_int = 7;

/// Without this flag, NVML wakes every GPU of the host before it answers.
const INIT_WITHOUT_ATTACHING: c_uint = 2;
const MIG_ENABLED: c_uint = 1;
const NOT_AVAILABLE: u64 = u64::MAX;

/// Enough for a name and for a UUID.
const TEXT_BYTES: usize = 96;

/// Bounds on what the library claims.
const MOST_DEVICES: c_uint = 256;
const MOST_PROCESSES: c_uint = 1 << 16;

type Handle = *mut c_void;

#[repr(C)]
#[derive(Default)]
struct Utilization {
    gpu: c_uint,
    memory: c_uint,
}

/// Its `used` includes what the driver has reserved.
#[repr(C)]
#[derive(Default)]
struct MemoryV1 {
    total: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
#[derive(Default)]
struct MemoryV2 {
    version: c_uint,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct ProcessInfo {
    pid: c_uint,
    used_bytes: u64,
    gpu_instance: c_uint,
    compute_instance: c_uint,
}

pub struct Nvml {
    library: Library,
    devices: Vec<Device>,
    handles: Vec<Handle>,
}

/// Calls the function of that name, whose parameters have these types, and gives its status. It gives `None` if this
/// release of the library lacks the function.
macro_rules! call {
    ($nvml:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let name: &CStr = $name;
        // SAFETY: each use gives the types that `nvml.h` declares for the name, and pointers to live values of the
        // sizes that the function is told or documented to fill in. Handles come from this library.
        unsafe {
            let function = $nvml.library.get::<unsafe extern "C" fn($($type),*) -> c_int>(name.to_bytes_with_nul());
            function.ok().map(|function| function($($argument),*))
        }
    }};
}

fn succeeded(status: Option<c_int>) -> Option<()> {
    (status == Some(SUCCESS)).then_some(())
}

impl Nvml {
    pub fn load() -> Result<Self, String> {
        // SAFETY: this is the driver's own library, which is made to be loaded so. It is never unloaded while in use.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|_| format!("{LIBRARY} cannot be loaded"))?;
        let mut nvml = Self { library, devices: Vec::new(), handles: Vec::new() };
        let mut count = 0;
        let status =
            call!(nvml, c"nvmlInitWithFlags", INIT_WITHOUT_ATTACHING => c_uint).filter(|&it| it == SUCCESS);
        let status = match status.or_else(|| call!(nvml, c"nvmlInit_v2")) {
            Some(SUCCESS) => call!(nvml, c"nvmlDeviceGetCount_v2", &raw mut count => *mut c_uint),
            failure => failure,
        };
        if status != Some(SUCCESS) {
            // A library that has run may have left threads, so it stays loaded.
            std::mem::forget(nvml);
            return Err(format!("NVML does not start, with the status {}", status.unwrap_or(-1)));
        }
        // A GPU that the job's control group hides has no handle, and CUDA does not count it either.
        let handle = |index| {
            let mut handle: Handle = std::ptr::null_mut();
            let status = call!(nvml, c"nvmlDeviceGetHandleByIndex_v2", index => c_uint, &raw mut handle => *mut Handle);
            succeeded(status).map(|()| handle)
        };
        let gpus: Vec<Handle> = (0..count.min(MOST_DEVICES)).filter_map(handle).collect();
        for (index, gpu) in gpus.into_iter().enumerate() {
            nvml.add(index, gpu);
        }
        Ok(nvml)
    }

    /// Adds a GPU, or in its place the parts that it is cut into.
    fn add(&mut self, index: usize, gpu: Handle) {
        let (mut mode, mut pending_mode): (c_uint, c_uint) = (0, 0);
        let (now, later) = (&raw mut mode, &raw mut pending_mode);
        call!(self, c"nvmlDeviceGetMigMode", gpu => Handle, now => *mut c_uint, later => *mut c_uint);
        let whole = self.describe(index, gpu);
        if mode != MIG_ENABLED {
            self.devices.push(whole);
            return self.handles.push(gpu);
        }
        for slot in 0..self.number(c"nvmlDeviceGetMaxMigDeviceCount", gpu).unwrap_or(0).min(MOST_DEVICES) {
            let mut part: Handle = std::ptr::null_mut();
            let name = c"nvmlDeviceGetMigDeviceHandleByIndex";
            if call!(self, name, gpu => Handle, slot => c_uint, &raw mut part => *mut Handle) == Some(SUCCESS)
            {
                let [instance, compute] = [c"nvmlDeviceGetGpuInstanceId", c"nvmlDeviceGetComputeInstanceId"]
                    .map(|name| self.number(name, part).unwrap_or(0));
                let older_id = Some(format!("MIG-{}/{instance}/{compute}", whole.uuid));
                self.devices.push(Device { older_id, ..self.describe(index, part) });
                self.handles.push(part);
            }
        }
    }

    fn describe(&self, index: usize, device: Handle) -> Device {
        let [uuid, name] = [c"nvmlDeviceGetUUID", c"nvmlDeviceGetName"].map(|name| {
            let mut text = [0u8; TEXT_BYTES];
            call!(self, name, device => Handle, text.as_mut_ptr().cast() => *mut c_char, TEXT_BYTES as c_uint => c_uint);
            CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
        });
        Device { index, uuid, older_id: None, name }
    }

    /// `name` is a function that gives one `unsigned int` of a device.
    fn number(&self, name: &CStr, device: Handle) -> Option<c_uint> {
        let mut number = 0;
        succeeded(call!(self, name, device => Handle, &raw mut number => *mut c_uint)).map(|()| number)
    }

    /// The bytes that are used and that are free.
    fn memory(&self, device: Handle) -> Option<(u64, u64)> {
        let mut new = MemoryV2 { version: size_of::<MemoryV2>() as c_uint | 2 << 24, ..MemoryV2::default() };
        if call!(self, c"nvmlDeviceGetMemoryInfo_v2", device => Handle, &raw mut new => *mut MemoryV2)
            == Some(SUCCESS)
        {
            return Some((new.used, new.free));
        }
        let mut old = MemoryV1::default();
        succeeded(call!(self, c"nvmlDeviceGetMemoryInfo", device => Handle, &raw mut old => *mut MemoryV1))?;
        Some((old.used, old.free))
    }

    /// `name` is a function that lists a device's processes. `None` if the library lacks it.
    fn processes(&self, name: &CStr, device: Handle) -> Option<Vec<ProcessInfo>> {
        let mut room: c_uint = 64;
        loop {
            let (mut list, mut count) = (vec![ProcessInfo::default(); room as usize], room);
            let (length, entries) = (&raw mut count, list.as_mut_ptr());
            match call!(self, name, device => Handle, length => *mut c_uint, entries => *mut ProcessInfo)? {
                INSUFFICIENT_SIZE if room < MOST_PROCESSES => room *= 4,
                status => {
                    list.truncate(if status == SUCCESS { count as usize } else { 0 });
                    return Some(list);
                }
            }
        }
    }
}

impl Driver for Nvml {
    fn devices(&self) -> &[Device] {
        &self.devices
    }

    fn users(&self, device: usize) -> Vec<User> {
        let names = [c"nvmlDeviceGetComputeRunningProcesses_v3", c"nvmlDeviceGetComputeRunningProcesses_v2"];
        let list =
            names.iter().find_map(|name| self.processes(name, self.handles[device])).unwrap_or_default();
        let user = |it: ProcessInfo| User {
            pid: it.pid,
            bytes: Some(it.used_bytes).filter(|&bytes| bytes != NOT_AVAILABLE),
        };
        list.into_iter().map(user).collect()
    }

    fn read(&self, device: usize) -> Reading {
        let (handle, mut rates) = (self.handles[device], Utilization::default());
        let status = call!(self, c"nvmlDeviceGetUtilizationRates", handle => Handle, &raw mut rates => *mut Utilization);
        let memory = self.memory(handle);
        Reading {
            busy_percent: succeeded(status).map(|()| rates.gpu.into()),
            used_bytes: memory.map(|(used, _)| used),
            capacity: memory.map(|(used, free)| used.saturating_add(free)),
            milliwatts: self.number(c"nvmlDeviceGetPowerUsage", handle).map(u64::from),
        }
    }
}
