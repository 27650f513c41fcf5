//! The site's MPI library, which is loaded when perfloom finds itself started as a rank.
//!
//! Nearly every MPI has the binary interface of either Open MPI or MPICH. The two differ in their constants and in the
//! size of a handle, which is passed in a register of 64 bits either way.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use perfloom_launcher::MpiFamily;

type Handle = usize;

/// It is larger than either family's `MPI_Status`.
#[derive(Default)]
#[repr(C, align(8))]
struct Status([c_int; 8]);

const THREAD_FUNNELED: c_int = 1;

/// What differs between the families.
struct Constants {
    world: Handle,
    byte: Handle,
    any_source: c_int,
    /// The position of `MPI_SOURCE` in a status.
    source_field: usize,
}

const OF_MPICH: Constants =
    Constants { world: 0x4400_0000, byte: 0x4c00_010d, any_source: -2, source_field: 2 };

fn file_names(family: MpiFamily) -> &'static [&'static str] {
    match family {
        MpiFamily::OpenMpi => &["libmpi.so.40", "libmpi.so.20", "libmpi_ibm.so.3"],
        MpiFamily::Mpich => &["libmpi.so.12", "libmpich.so.12", "libmpi_gnu.so.12", "libmpi_cray.so.12"],
    }
}

/// The libraries to try, in order: those beside the launcher that started us, those beside the `mpiexec` on the PATH,
/// and those that the system's loader finds.
fn candidates(families: &[MpiFamily]) -> Vec<PathBuf> {
    let parent = PathBuf::from(format!("/proc/{}/exe", std::os::unix::process::parent_id()));
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path =
        std::env::split_paths(&on_path).map(|directory| directory.join("mpiexec")).find(|it| it.is_file());
    let programs = [Some(parent), on_path].into_iter().filter_map(|program| program?.canonicalize().ok());
    let prefixes = programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned()));
    let directories = prefixes.flat_map(|prefix| ["lib", "lib64", "lib/release"].map(|it| prefix.join(it)));
    let names = Vec::from_iter(families.iter().flat_map(|&family| file_names(family)));
    let in_directory = |directory: PathBuf| Vec::from_iter(names.iter().map(|name| directory.join(name)));
    directories.chain([PathBuf::new()]).flat_map(in_directory).collect()
}

/// MPI ends the job at any error, so no call here has a result to check.
pub struct Mpi {
    constants: Constants,
    init_thread: unsafe extern "C" fn(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
    abort: unsafe extern "C" fn(Handle, c_int) -> c_int,
    comm_rank: unsafe extern "C" fn(Handle, *mut c_int) -> c_int,
    comm_size: unsafe extern "C" fn(Handle, *mut c_int) -> c_int,
    isend: unsafe extern "C" fn(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int,
    test: unsafe extern "C" fn(*mut Handle, *mut c_int, *mut Status) -> c_int,
    iprobe: unsafe extern "C" fn(c_int, c_int, Handle, *mut c_int, *mut Status) -> c_int,
    get_count: unsafe extern "C" fn(*const Status, Handle, *mut c_int) -> c_int,
    recv: unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Status) -> c_int,
}

fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: an MPI library may be loaded into any program. Its plug-ins expect its names to be global.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }
}

impl Mpi {
    /// Loads `chosen`, or else the first library of these families that there is.
    pub fn load(chosen: Option<&Path>, families: &[MpiFamily]) -> Result<Self> {
        let library = match chosen {
            Some(path) => open(path).with_context(|| format!("{}: cannot load it", path.display()))?,
            None => candidates(families)
                .iter()
                .find_map(|path| open(path).ok())
                .context("no MPI library was found")?,
        };
        // MPI leaves threads and hooks behind, so it is never unloaded.
        Self::of_library(Box::leak(Box::new(library)))
            .context("the library is neither Open MPI nor of MPICH's family")
    }

    fn of_library(library: &'static Library) -> Result<Self> {
        // SAFETY: only the symbol's address is taken.
        let address = |name: &str| unsafe { library.get::<*mut c_void>(name) }.map(|it| it.into_raw().addr());
        let constants = match address("ompi_mpi_comm_world") {
            Ok(world) => {
                Constants { world, byte: address("ompi_mpi_byte")?, any_source: -1, source_field: 0 }
            }
            Err(cause) => address("MPIR_Dup_fn").map(|_| OF_MPICH).or(Err(cause))?,
        };
        // SAFETY: each field has the type that the standard gives its function, and the library stays loaded.
        unsafe {
            Ok(Self {
                constants,
                init_thread: *library.get("MPI_Init_thread")?,
                finalize: *library.get("MPI_Finalize")?,
                abort: *library.get("MPI_Abort")?,
                comm_rank: *library.get("MPI_Comm_rank")?,
                comm_size: *library.get("MPI_Comm_size")?,
                isend: *library.get("MPI_Isend")?,
                test: *library.get("MPI_Test")?,
                iprobe: *library.get("MPI_Iprobe")?,
                get_count: *library.get("MPI_Get_count")?,
                recv: *library.get("MPI_Recv")?,
            })
        }
    }

    /// Gives this process's rank, and the number of ranks. From now on only this thread may call MPI.
    pub fn start(&self) -> Result<(usize, usize)> {
        let (mut provided, mut rank, mut size) = (0, 0, 0);
        // SAFETY: the arguments of `main` may be null, and the other pointers are to live locals.
        unsafe {
            ensure!(
                (self.init_thread)(null_mut(), null_mut(), THREAD_FUNNELED, &mut provided) == 0,
                "MPI did not start"
            );
            (self.comm_rank)(self.constants.world, &mut rank);
            (self.comm_size)(self.constants.world, &mut size);
        }
        Ok((rank as usize, size as usize))
    }

    /// It waits for all ranks.
    pub fn finish(&self) {
        // SAFETY: the call takes no arguments.
        unsafe { (self.finalize)() };
    }

    pub fn abort(&self, code: i32) -> ! {
        // SAFETY: the call takes no pointers of ours.
        unsafe { (self.abort)(self.constants.world, code) };
        std::process::exit(code)
    }

    /// Sends under 2 GiB, and calls `pause` until that is done. A panic in `pause` would free the bytes too early, so
    /// it must not unwind.
    pub fn send(&self, to: usize, tag: c_int, bytes: &[u8], mut pause: impl FnMut()) {
        let (Constants { world, byte, .. }, mut request, mut is_done) = (&self.constants, 0, 0);
        // SAFETY: the bytes stay borrowed until the request is done, and the other pointers are to live locals.
        unsafe {
            (self.isend)(bytes.as_ptr(), bytes.len() as c_int, *byte, to as c_int, tag, *world, &mut request);
            while (self.test)(&mut request, &mut is_done, &mut Status::default()) == 0 && is_done == 0 {
                pause();
            }
        }
    }

    /// The next message with this tag, from that rank or from any, if one has come.
    pub fn receive(&self, from: Option<usize>, tag: c_int) -> Option<Vec<u8>> {
        let &Constants { world, byte, any_source, source_field } = &self.constants;
        let (mut status, mut has_come, mut length) = (Status::default(), 0, 0);
        // SAFETY: the pointers are to live locals, and the buffer has the length that MPI is told.
        unsafe {
            (self.iprobe)(
                from.map_or(any_source, |rank| rank as c_int),
                tag,
                world,
                &mut has_come,
                &mut status,
            );
            (has_come != 0).then(|| {
                (self.get_count)(&status, byte, &mut length);
                let mut bytes = vec![0; length as usize];
                (self.recv)(
                    bytes.as_mut_ptr(),
                    length,
                    byte,
                    status.0[source_field],
                    tag,
                    world,
                    &mut status,
                );
                bytes
            })
        }
    }
}
