//! What the table says of one MPI function.

/// What a function does. Its parameters say the rest: one with a new request does not block, and one with a flag
/// may find nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Finalize,
    /// It sends if it has a destination, and receives if it has a source or a matched message.
    Transfer,
    /// The same, each time that its request is started.
    Persistent,
    Probe,
    Start,
    Wait,
    Test,
    FreeRequest,
    /// A collective whose size is that of one rank's block.
    OneBlock,
    /// A collective whose size is that of the blocks for all ranks.
    AllBlocks,
    /// A collective with the neighbours in a topology, whose size is that of the blocks from them.
    Neighbours,
    /// All ranks of its communicator make a new communicator, window or file.
    Create,
    /// Some ranks make a new communicator, and share none that only they are in.
    Join,
    Free,
    /// It reads or writes a window or a file.
    Access,
    /// Only its time is recorded.
    Timed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Other,
    /// Fortran's form of the function lacks it.
    OnlyInC,
    /// Fortran passes its length after all other arguments.
    Text,
    /// The data, as far as that is valid on every rank but a root.
    Count,
    Counts,
    Type,
    Types,
    /// What is valid at a root.
    RootCount,
    RootCounts,
    RootType,
    /// A count that is not read, and has 64 bits in the form for large counts.
    OtherCount,
    /// An array that is not read either, and likewise has 64 bits. It is valid wherever the counts are.
    OtherArray,
    /// The same, but not valid with `MPI_IN_PLACE`.
    SendArray,
    Destination,
    Tag,
    Source,
    Root,
    Comm,
    Window,
    /// These three are given by address, in C too.
    OldComm,
    OldWindow,
    OldFile,
    NewComm,
    NewWindow,
    NewFile,
    NewRequest,
    NewMessage,
    Message,
    /// The number of `Requests`. Without it there is one.
    Length,
    Requests,
    Statuses,
    Flag,
    Index,
    Completed,
    Indices,
}

const PARAMETERS: usize = Parameter::Indices as usize + 1;
const ABSENT: u8 = u8::MAX;

/// The most arguments that a function has, in Fortran.
pub const MOST_ARGUMENTS: usize = 14;

/// It holds no pointers, so that the loader has nothing to do for a table of them.
pub struct Signature {
    name: [u8; 32],
    name_length: u8,
    pub role: Role,
    positions: [u8; PARAMETERS],
    /// The number of parameters in C.
    pub length: u8,
    pub only_in_c: u8,
    pub texts: u8,
    /// A bit for each position that has a single count.
    pub counts: u16,
    /// The same for arrays of counts or offsets, and for those that `MPI_IN_PLACE` makes void.
    pub arrays: u16,
    pub send_arrays: u16,
}

impl Signature {
    pub const fn new(text: &str, role: Role, parameters: &[Parameter]) -> Self {
        let mut name = [0; 32];
        name.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        let mut signature = Self {
            name,
            name_length: text.len() as u8,
            role,
            positions: [ABSENT; PARAMETERS],
            length: parameters.len() as u8,
            only_in_c: 0,
            texts: 0,
            counts: 0,
            arrays: 0,
            send_arrays: 0,
        };
        let mut position = 0;
        while position < parameters.len() {
            signature.positions[parameters[position] as usize] = position as u8;
            match parameters[position] {
                Parameter::OnlyInC => signature.only_in_c += 1,
                Parameter::Text => signature.texts += 1,
                Parameter::Count | Parameter::RootCount | Parameter::OtherCount => {
                    signature.counts |= 1 << position
                }
                Parameter::Counts | Parameter::RootCounts | Parameter::OtherArray => {
                    signature.arrays |= 1 << position
                }
                Parameter::SendArray => signature.send_arrays |= 1 << position,
                _ => {}
            }
            position += 1;
        }
        assert!(signature.fortran_length() <= MOST_ARGUMENTS);
        signature
    }

    /// As in C, such as `MPI_Isend`.
    pub fn name(&self) -> &[u8] {
        &self.name[..usize::from(self.name_length)]
    }

    #[inline]
    pub fn position(&self, parameter: Parameter) -> Option<usize> {
        Some(self.positions[parameter as usize]).filter(|&position| position != ABSENT).map(usize::from)
    }

    #[inline]
    pub fn has(&self, parameter: Parameter) -> bool {
        self.position(parameter).is_some()
    }

    /// Where Fortran has the argument for the error code.
    pub const fn fortran_error(&self) -> usize {
        (self.length - self.only_in_c) as usize
    }

    pub const fn fortran_length(&self) -> usize {
        self.fortran_error() + 1 + self.texts as usize
    }

    /// Whether it returns at once if it finds nothing.
    #[inline]
    pub fn is_poll(&self) -> bool {
        self.role == Role::Test || self.has(Parameter::Flag)
    }
}

/// The ways of calling a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    C,
    /// MPI 4's form in C whose counts have 64 bits.
    LargeCounts,
    /// `mpif.h` and `use mpi`.
    Fortran,
    /// `use mpi_f08`, and its form that takes buffers by descriptor.
    Fortran08,
    Fortran08Descriptors,
}

impl Binding {
    pub const ALL: [Self; 5] =
        [Self::C, Self::LargeCounts, Self::Fortran, Self::Fortran08, Self::Fortran08Descriptors];

    #[inline]
    pub fn is_fortran(self) -> bool {
        !matches!(self, Self::C | Self::LargeCounts)
    }

    /// What follows the function's name in its symbol. Fortran's symbols are in lower case.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::C => "",
            Self::LargeCounts => "_c",
            Self::Fortran => "_",
            Self::Fortran08 => "_f08_",
            Self::Fortran08Descriptors => "_f08ts_",
        }
    }
}
