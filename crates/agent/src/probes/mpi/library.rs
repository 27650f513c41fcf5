//! The job's MPI library: which family it is of, its constants, and the questions that are asked of it.
//!
//! Only its `PMPI_` functions are called, and only local ones, so other tools and other ranks notice nothing.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::signature::Binding;

/// A handle as C has it: an address in Open MPI, and a number of 32 bits in MPICH.
pub type Handle = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HandleKind {
    Comm,
    Window,
    File,
    Type,
    Request,
    Message,
}

/// A loaded library together with those that it needs.
#[derive(Clone, Copy)]
pub struct Scope(*mut c_void);

// SAFETY: a handle of the loader may be used on any thread, and these are never closed.
unsafe impl Send for Scope {}
// SAFETY: as for `Send`.
unsafe impl Sync for Scope {}

impl Scope {
    pub const GLOBAL: Self = Self(libc::RTLD_DEFAULT);
    pub const AFTER_AGENT: Self = Self(libc::RTLD_NEXT);

    /// The library stays loaded from now on, as the addresses that are found in it are kept.
    pub fn of_library(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string, and nothing new is loaded.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub fn around(address: usize) -> Option<Self> {
        Self::of_library(library_around(address)?)
    }

    pub fn find(self, symbol: &CStr) -> Option<usize> {
        // SAFETY: the handle is valid, and the name is a C string. The job must not find our error waiting.
        unsafe {
            let address = libc::dlsym(self.0, symbol.as_ptr());
            libc::dlerror();
            Some(address.expose_provenance()).filter(|&address| address != 0)
        }
    }

    /// A program may hold its own copy of a library's variable, which is then the one in use.
    fn variable(self, symbol: &CStr) -> Option<usize> {
        self.find(symbol).map(|own| Self::GLOBAL.find(symbol).unwrap_or(own))
    }

    /// It is equal for all scopes that have the same MPI library.
    pub fn identity(self) -> Option<usize> {
        self.find(c"PMPI_Comm_rank")
    }
}

/// The path of the loaded library that holds `address`.
pub fn library_around(address: usize) -> Option<&'static CStr> {
    // SAFETY: zeros are a valid `Dl_info`, and on success its name is a C string that lasts as long as the library.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(found.dli_fname))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    OpenMpi,
    Mpich,
}

/// What a receive got.
pub struct Status {
    /// It is negative if nothing was received.
    pub source: c_int,
    pub tag: c_int,
    pub bytes: u64,
}

type Query = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
type GroupQuery = unsafe extern "C" fn(Handle, *mut Handle) -> c_int;
type FromFortran = unsafe extern "C" fn(c_int) -> Handle;

pub struct Library {
    pub identity: usize,
    family: Family,
    pub world: Handle,
    pub null_comm: Handle,
    query_thread: unsafe extern "C" fn(*mut c_int) -> c_int,
    comm_rank: Query,
    comm_size: Query,
    comm_remote_size: Query,
    comm_test_inter: Query,
    topo_test: Query,
    cartdim_get: Query,
    graph_neighbors_count: unsafe extern "C" fn(Handle, c_int, *mut c_int) -> c_int,
    dist_graph_neighbors_count: unsafe extern "C" fn(Handle, *mut c_int, *mut c_int, *mut c_int) -> c_int,
    comm_group: GroupQuery,
    comm_remote_group: GroupQuery,
    group_free: unsafe extern "C" fn(*mut Handle) -> c_int,
    group_translate_ranks: unsafe extern "C" fn(Handle, c_int, *const c_int, Handle, *mut c_int) -> c_int,
    type_size_x: unsafe extern "C" fn(Handle, *mut i64) -> c_int,
    /// For each [`HandleKind`]. Where there is none, Fortran's handle is C's.
    from_fortran: [Option<FromFortran>; 6],
    /// The variables that hold what Fortran passes to ignore one status and many, and then those of `mpi_f08`.
    ignored_statuses: [Option<usize>; 4],
}

/// # Safety
/// `F` must be a pointer to the type of function that `name` is.
unsafe fn function<F>(scope: Scope, name: &CStr) -> Option<F> {
    // SAFETY: the caller says so.
    scope.find(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

fn family_of(scope: Scope) -> Option<Family> {
    /// How MPICH and those that keep its binary interface name themselves.
    const MPICH_NAMES: [&[u8]; 3] = [b"MPICH", b"MVAPICH", b"Intel(R) MPI"];
    const LONGEST_VERSION: usize = 8192;
    // SAFETY: the types are those of MPI's standard, which allows both calls before `MPI_Init`, and no library's
    // version is longer than the buffer.
    unsafe {
        // Both families can be built with MPI 5's own interface instead, whose constants differ.
        let (mut major, mut minor) = (0, 0);
        let abi_version: Option<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int> =
            function(scope, c"PMPI_Abi_get_version");
        if abi_version.is_some_and(|ask| ask(&mut major, &mut minor) == 0 && major > 0) {
            return None;
        }
        if scope.find(c"ompi_mpi_comm_world").is_some() {
            return Some(Family::OpenMpi);
        }
        let version: unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int =
            function(scope, c"PMPI_Get_library_version")?;
        // A library that only passes calls on to MPICH gives its version too, but lacks this.
        scope.find(c"MPIR_Dup_fn")?;
        let (mut text, mut length) = ([0u8; LONGEST_VERSION], 0);
        version(text.as_mut_ptr().cast(), &mut length);
        let is_named = |name: &&[u8]| text.windows(name.len()).any(|part| part == *name);
        MPICH_NAMES.iter().any(is_named).then_some(Family::Mpich)
    }
}

impl Library {
    /// `None` unless `scope` has a library that is known.
    pub fn of(scope: Scope) -> Option<Self> {
        let family = family_of(scope)?;
        let (world, null_comm) = match family {
            Family::OpenMpi => {
                (scope.variable(c"ompi_mpi_comm_world")?, scope.variable(c"ompi_mpi_comm_null")?)
            }
            Family::Mpich => (0x4400_0000, 0x0400_0000),
        };
        let converters = [
            c"PMPI_Comm_f2c",
            c"PMPI_Win_f2c",
            c"PMPI_File_f2c",
            c"PMPI_Type_f2c",
            c"PMPI_Request_f2c",
            c"PMPI_Message_f2c",
        ];
        let ignored = [
            c"MPI_F_STATUS_IGNORE",
            c"MPI_F_STATUSES_IGNORE",
            c"MPI_F08_STATUS_IGNORE",
            c"MPI_F08_STATUSES_IGNORE",
        ];
        // SAFETY: the types are those of MPI's standard. A handle of 32 bits is passed as a word, and is written into
        // the low half of one that is 0.
        unsafe {
            Some(Self {
                identity: scope.identity()?,
                family,
                world,
                null_comm,
                query_thread: function(scope, c"PMPI_Query_thread")?,
                comm_rank: function(scope, c"PMPI_Comm_rank")?,
                comm_size: function(scope, c"PMPI_Comm_size")?,
                comm_remote_size: function(scope, c"PMPI_Comm_remote_size")?,
                comm_test_inter: function(scope, c"PMPI_Comm_test_inter")?,
                topo_test: function(scope, c"PMPI_Topo_test")?,
                cartdim_get: function(scope, c"PMPI_Cartdim_get")?,
                graph_neighbors_count: function(scope, c"PMPI_Graph_neighbors_count")?,
                dist_graph_neighbors_count: function(scope, c"PMPI_Dist_graph_neighbors_count")?,
                comm_group: function(scope, c"PMPI_Comm_group")?,
                comm_remote_group: function(scope, c"PMPI_Comm_remote_group")?,
                group_free: function(scope, c"PMPI_Group_free")?,
                group_translate_ranks: function(scope, c"PMPI_Group_translate_ranks")?,
                type_size_x: function(scope, c"PMPI_Type_size_x")?,
                from_fortran: converters.map(|name| {
                    function(scope, name).filter(|_| family == Family::OpenMpi || name == c"PMPI_File_f2c")
                }),
                ignored_statuses: ignored.map(|name| scope.variable(name)),
            })
        }
    }

    /// Whether C's handles of this kind are addresses.
    #[inline]
    pub fn has_wide(&self, kind: HandleKind) -> bool {
        self.family == Family::OpenMpi || kind == HandleKind::File
    }

    /// Call it only between `MPI_Init` and `MPI_Finalize`, as all below.
    #[inline]
    pub fn handle_from_fortran(&self, kind: HandleKind, number: c_int) -> Handle {
        // SAFETY: the conversions take any number.
        self.from_fortran[kind as usize].map_or(number as u32 as Handle, |convert| unsafe { convert(number) })
    }

    /// Whether threads may be in MPI at the same time.
    pub fn lets_calls_overlap(&self) -> bool {
        const THREAD_MULTIPLE: c_int = 3;
        let mut level = THREAD_MULTIPLE;
        // SAFETY: the pointer is to a live local.
        unsafe { (self.query_thread)(&mut level) };
        level == THREAD_MULTIPLE
    }

    /// Whether a caller that gave `address` for its statuses wants none. `None` if that cannot be told.
    #[inline]
    pub fn ignores_statuses(&self, binding: Binding, address: usize) -> Option<bool> {
        let variables = match (binding, self.family) {
            (Binding::C | Binding::LargeCounts, Family::OpenMpi) => return Some(address == 0),
            (Binding::C | Binding::LargeCounts, Family::Mpich) => {
                return (address != 0).then_some(address == 1);
            }
            (Binding::Fortran, _) | (_, Family::OpenMpi) => &self.ignored_statuses[..2],
            (Binding::Fortran08 | Binding::Fortran08Descriptors, Family::Mpich) => {
                &self.ignored_statuses[2..]
            }
        };
        // SAFETY: each is the address of a variable that holds a pointer. MPICH sets them at Fortran's first call.
        let value =
            |variable: Option<usize>| Some(unsafe { *(variable? as *const usize) }).filter(|&it| it != 0);
        Some([value(variables[0])?, value(variables[1])?].contains(&address))
    }

    /// # Safety
    /// `statuses` must have more than `index` statuses, which have the same layout in C and in Fortran.
    #[inline]
    pub unsafe fn status(&self, statuses: usize, index: usize) -> Status {
        let (source, tag, is_cancelled, bytes) = match self.family {
            Family::OpenMpi => {
                // SAFETY: the caller says so.
                let [source, tag, _error, cancelled, low, high] =
                    unsafe { *(statuses as *const [u32; 6]).add(index) };
                (source, tag, cancelled != 0, u64::from(high) << 32 | u64::from(low))
            }
            Family::Mpich => {
                // SAFETY: the caller says so.
                let [low, high, source, tag, _error] = unsafe { *(statuses as *const [u32; 5]).add(index) };
                (source, tag, high & 1 != 0, u64::from(high >> 1) << 32 | u64::from(low))
            }
        };
        Status { source: if is_cancelled { -1 } else { source as c_int }, tag: tag as c_int, bytes }
    }

    /// # Safety
    /// The library must just have accepted `datatype`, as a wrong handle ends the job.
    #[inline]
    pub unsafe fn type_size(&self, datatype: Handle) -> u64 {
        let mut size = 0;
        // SAFETY: the caller says so.
        unsafe { (self.type_size_x)(datatype, &mut size) };
        size.max(0) as u64
    }

    /// # Safety
    /// `comm` must be a valid communicator.
    pub unsafe fn shape(&self, comm: Handle) -> Shape {
        let ask = |query: Query| {
            let mut answer = 0;
            // SAFETY: the caller says so.
            unsafe { query(comm, &mut answer) };
            answer.max(0) as u32
        };
        let remote_size = if ask(self.comm_test_inter) != 0 { ask(self.comm_remote_size) } else { 0 };
        Shape { rank: ask(self.comm_rank), size: ask(self.comm_size), remote_size }
    }

    /// How many neighbours the process receives from, and how many it sends to. `rank` is its own.
    ///
    /// # Safety
    /// `comm` must be a valid communicator with a topology.
    pub unsafe fn degrees(&self, comm: Handle, rank: u32) -> [u32; 2] {
        let (mut topology, mut degree, mut out_degree, mut is_weighted) = (0, 0, None, 0);
        // SAFETY: the caller says so, and each question is asked only of its kind of topology.
        unsafe {
            (self.topo_test)(comm, &mut topology);
            match (self.family, topology) {
                (Family::OpenMpi, 1) | (Family::Mpich, 2) => {
                    (self.cartdim_get)(comm, &mut degree);
                    degree *= 2;
                }
                (Family::OpenMpi, 2) | (Family::Mpich, 1) => {
                    _ = (self.graph_neighbors_count)(comm, rank as c_int, &mut degree)
                }
                (_, 3) => {
                    _ = (self.dist_graph_neighbors_count)(
                        comm,
                        &mut degree,
                        out_degree.insert(0),
                        &mut is_weighted,
                    )
                }
                _ => {}
            }
        }
        [degree, out_degree.unwrap_or(degree)].map(|degree| degree.max(0) as u32)
    }

    /// Calls `visit` with the ranks in `MPI_COMM_WORLD` of the first `count` members of a group of `comm`.
    ///
    /// # Safety
    /// `comm` must be a valid communicator, with that many members.
    pub unsafe fn for_each_member(
        &self,
        comm: Handle,
        is_remote: bool,
        count: u32,
        mut visit: impl FnMut(c_int),
    ) {
        let group_of = if is_remote { self.comm_remote_group } else { self.comm_group };
        let (mut group, mut world) = (0, 0);
        // SAFETY: the caller says so, and both groups are used only if they were made.
        unsafe {
            if group_of(comm, &mut group) != 0 || (self.comm_group)(self.world, &mut world) != 0 {
                return;
            }
            for member in 0..count as c_int {
                let mut in_world = -1;
                (self.group_translate_ranks)(group, 1, &member, world, &mut in_world);
                visit(in_world);
            }
            (self.group_free)(&mut group);
            (self.group_free)(&mut world);
        }
    }
}

/// A process's place in a communicator.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rank: u32,
    pub size: u32,
    /// It is 0 unless the communicator joins two groups.
    pub remote_size: u32,
}
