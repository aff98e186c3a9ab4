// The numbers that the planner and the shaders agree on. This file is both C++ and GLSL.
#ifndef VKNORM_SHADERS_CONSTANTS_H
#define VKNORM_SHADERS_CONSTANTS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

// Operands, by the binding that a module declares for each. The Hadamard kernel has the first three, with
// its signs as the weight.
const uint kInput = 0;
const uint kOutput = 1;
const uint kWeight = 2;
const uint kBias = 3;
const uint kResidual = 4;
const uint kSum = 5;
const uint kModScale = 6;
const uint kModShift = 7;
const uint kMean = 8;
const uint kRstd = 9;
const uint kOperandCount = 10;
const uint kHadamardOperandCount = 3;
const uint kPartialsBinding = 10;

// Element types, in the order of DType.
const uint kF32 = 0;
const uint kF16 = 1;
const uint kBf16 = 2;

// How an operand's quads are moved.
const uint kAbsent = 0;
const uint kScalars = 1;  // four separate elements
const uint kVector = 2;   // one aligned access
const uint kPair = 3;     // two 16-bit quads in one aligned access
const uint kSplat = 4;    // one element serves all four lanes
const uint kShifted = 5;  // cut out of the two aligned f32 vectors that it straddles

// What the four lanes of a quad are.
const uint kAlong = 0;   // consecutive positions of one row
const uint kAcross = 1;  // one position of four consecutive rows
const uint kSingle = 2;  // the first lane alone is an element

// An operand's format constant has a byte each for these.
const uint kAccessByte = 0;
const uint kTypeByte = 1;
const uint kOffsetSlotByte = 2;
const uint kPackSlotByte = 3;
// Its inner constant has a slot in each of three bytes, then this: address = position * first stride.
const uint kLinearByte = 3;

const uint kMaxInnerAxes = 3;
const uint kMaxOuterAxes = 4;

// Offsets and strides are named by slots. The first three hold 0, 1 and 4, so that the compiler can fold
// those terms. Push constants come next; layouts with more distinct strides than that spill into constants.
const uint kFirstPushedSlot = 3;
const uint kPushedSlots = 14;
const uint kBakedSlots = 20;
const uint kSlotCount = kFirstPushedSlot + kPushedSlots + kBakedSlots;

// Specialization ids of both kernels.
const uint kLocalSizeId = 0;
const uint kSubgroupSizeId = 1;
const uint kLanesId = 2;
const uint kQuadsId = 3;
const uint kPairedId = 4;
const uint kInnerAxesId = 5;
const uint kOuterAxesId = 6;
const uint kLaneStagesId = 7;
const uint kQuadStagesId = 8;
const uint kShuffleStagesId = 9;
const uint kWindowBitsId = 10;
const uint kWindowsId = 11;
const uint kExchangesId = 12;
const uint kExchangedLanesId = 13;
const uint kExchangedQuadsId = 14;
const uint kFirstBakedId = 15;
const uint kFirstOperandId = kFirstBakedId + kBakedSlots;
const uint kIdsPerOperand = 3;  // format, outer slots, inner slots

// Specialization ids of the norm kernel.
const uint kPassId = kFirstOperandId + kIdsPerOperand * kOperandCount;
const uint kNormFlagsId = kPassId + 1;
const uint kTeamSizeId = kPassId + 2;
const uint kEdgesId = kPassId + 3;
const uint kPeelId = kPassId + 4;
const uint kFullUnitsId = kPassId + 5;
const uint kStagedSlotsId = kPassId + 6;
const uint kReduceSlotsId = kPassId + 7;
const uint kGatherersId = kPassId + 8;
const uint kPollsId = kPassId + 9;
const uint kLookAheadId = kPassId + 10;
const uint kActivationId = kPassId + 11;
const uint kWeightOffsetId = kPassId + 12;
const uint kRotationScaleId = kPassId + 13;
const uint kNormIdCount = kPassId + 14;

// Specialization ids of the Hadamard kernel.
const uint kColumnBitsId = kFirstOperandId + kIdsPerOperand * kHadamardOperandCount;
const uint kRowBitsId = kColumnBitsId + 1;
const uint kTileRowsId = kColumnBitsId + 2;
const uint kSignsLastId = kColumnBitsId + 3;
const uint kOrderId = kColumnBitsId + 4;
const uint kOrderShiftId = kColumnBitsId + 5;
const uint kOrderBitsId = kColumnBitsId + 6;
const uint kFirstOrderColumnId = kColumnBitsId + 7;
const uint kMaxOrder = 28;  // 40 is run as 2 x 20
const uint kHadamardIdCount = kFirstOrderColumnId + kMaxOrder;

// The passes of a norm.
const uint kWholePass = 0;       // a team holds a whole group
const uint kPartialPass = 1;     // writes each tile's statistics
const uint kMergePass = 2;       // merges those of a group
const uint kApplyPass = 3;       // normalizes each tile
const uint kClearPass = 4;       // marks all statistics as unpublished
const uint kSingleReadPass = 5;  // publishes a tile's statistics, awaits its peers', and normalizes

// The flags of a norm.
const uint kCentered = 1;           // subtracts the mean
const uint kWeightsByPosition = 2;  // and not by channel
const uint kInterleaved = 4;        // neighbouring threads belong to neighbouring rows
const uint kChannelRows = 8;        // a row is one channel, and a group is several rows
const uint kPremerged = 16;         // a merge pass has run
const uint kTouchesWeights = 32;    // brings them into the cache before it needs them
const uint kStaysPacked = 64;       // 16-bit data is widened anew at each use

// Activations, in the order of Activation.
const uint kNoActivation = 0;
const uint kSilu = 1;
const uint kGelu = 2;
const uint kGeluTanh = 3;
const uint kRelu = 4;

// How often a norm may take its sums, each time about a better estimate of the mean.
const uint kMaxRounds = 3;

#ifdef __cplusplus
}  // namespace vknorm::shader
#endif

#endif
