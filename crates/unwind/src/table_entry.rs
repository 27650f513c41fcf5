//! From one function's entry in an unwind table to the rule for an address.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, NativeEndian, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection,
};

use crate::frame::{GENERAL, IS_ARM, STACK_POINTER};
use crate::rules::{Cfa, Recovery, Row, Rule};
use crate::table_index::{Entry, Slice};

/// AArch64 has an instruction of its own in the tables, for signed return addresses.
pub const VENDOR: gimli::Vendor = if IS_ARM { gimli::Vendor::AArch64 } else { gimli::Vendor::Default };

/// A function's entry, with the section that it lies in.
pub struct Found<'a, S> {
    pub section: S,
    pub bases: BaseAddresses,
    pub entry: Entry<'a>,
}

impl<'a, S: UnwindSection<Slice<'a>>> Found<'a, S> {
    pub fn rule(&self, address: u64) -> Option<Rule> {
        let mut context = UnwindContext::new();
        let row =
            self.entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address).ok()?;
        let bytes =
            |expression: &UnwindExpression<usize>| Some(expression.get(&self.section).ok()?.0.slice().into());
        let recovery = |rule: &RegisterRule<usize>| match rule {
            RegisterRule::Offset(offset) => Some(Recovery::SavedAt(*offset)),
            RegisterRule::ValOffset(offset) => Some(Recovery::CfaPlus(*offset)),
            RegisterRule::Register(other) => Some(Recovery::InRegister(other.0)),
            RegisterRule::Expression(expression) => bytes(expression).map(Recovery::SavedAtExpression),
            RegisterRule::ValExpression(expression) => bytes(expression).map(Recovery::Expression),
            _ => Some(Recovery::Lost),
        };
        let column = self.entry.cie().return_address_register();
        let return_address = match row.register(column) {
            None | Some(RegisterRule::SameValue) if IS_ARM => Recovery::InRegister(column.0),
            None | Some(RegisterRule::Undefined) => return Some(Rule::Outermost),
            Some(rule) => recovery(&rule)?,
        };
        let mut changed = Vec::new();
        for (register, rule) in row.registers().filter(|(register, _)| usize::from(register.0) < GENERAL) {
            // The stack pointer is the canonical frame address, except where a function switches stacks.
            let is_switch = matches!(rule, RegisterRule::Register(_) | RegisterRule::Expression(_));
            if *rule != RegisterRule::SameValue && (register.0 != STACK_POINTER || is_switch) {
                changed.push((register.0, recovery(rule)?));
            }
        }
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Cfa::Register { base: register.0, offset: *offset }
            }
            CfaRule::Expression(expression) => Cfa::Expression(bytes(expression)?),
        };
        let is_signal_frame = self.entry.is_signal_trampoline();
        Some(Rule::Row(Row { cfa, return_address, changed: changed.into(), is_signal_frame }))
    }
}

/// The rule for `address` in a small `.eh_frame` that lies at `start`.
pub fn eh_frame_rule(start: u64, bytes: &[u8], address: u64) -> Option<Rule> {
    let mut section = EhFrame::new(bytes, NativeEndian);
    section.set_vendor(VENDOR);
    let bases = BaseAddresses::default().set_eh_frame(start);
    let entry = section.fde_for_address(&bases, address, EhFrame::cie_from_offset).ok()?;
    Found { section, bases, entry }.rule(address)
}
