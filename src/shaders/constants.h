// The numbers that the planner and the shaders agree on. This file is both C++ and GLSL.
#ifndef VKNORM_SHADERS_CONSTANTS_H
#define VKNORM_SHADERS_CONSTANTS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

// A slot is the place of one tensor in a call. Every program has these two. Its steps and its reduction say
// what the others are for.
const uint kInput = 0;
const uint kOutput = 1;
const uint kFirstFreeSlot = 2;
const uint kNoSlot = kInput;

// Element types, in the order of DType.
const uint kF32 = 0;
const uint kF16 = 1;
const uint kBf16 = 2;
const uint kI8 = 3;

// How an operand's quads are moved.
const uint kAbsent = 0;
const uint kScalars = 1;    // four separate elements
const uint kVector = 2;     // one aligned access
const uint kPair = 3;       // two 16-bit quads in one aligned access
const uint kSplat = 4;      // one element serves all four lanes
const uint kShifted = 5;    // cut out of the two aligned f32 vectors that it straddles
const uint kTwoSplats = 6;  // one element serves the first lanes, and another the rest
const uint kStrided = 7;    // four elements along the fastest axis, which needs only one address worked out

// What the four lanes of a quad are.
const uint kAlong = 0;   // consecutive positions of one row
const uint kAcross = 1;  // one position of four consecutive rows
const uint kSingle = 2;  // the first lane alone is an element

const uint kMaxInnerAxes = 4;
const uint kMaxOuterAxes = 4;

// Sizes, offsets and strides reach the shader through references of one byte. The references 0, 1 and 2 stand
// for the numbers 0, 1 and 4, so that the specializer can fold those. The next 32 name push constants. When
// those run out, a number is baked into the kernel as a constant.
const uint kFirstPushed = 3;
const uint kFirstBaked = kFirstPushed + 32;

// The first two push constants: a dispatch does these items, of which there are under 2^31.
const uint kFirstItemWord = 0;
const uint kEndItemWord = 1;

// The fields of a slot, a byte each.
const uint kAccessField = 0;
const uint kTypeField = 1;
const uint kBindingField = 2;
const uint kLinearField = 3;   // 1 if address = position * first inner stride
const uint kWrittenField = 4;  // 1 if the dispatch writes this memory, as it does an input in place
const uint kWeightsField = 5;  // 1 if all rows or samples share it, so that it is worth prefetching
const uint kOffsetField = 6;   // this and the rest are references
const uint kPackGapField = 7;  // added once for every four channels, where groups cut through packs
const uint kOuterStrideField = 8;
const uint kInnerStrideField = kOuterStrideField + kMaxOuterAxes;
const uint kIdsPerSlot = 4;

// The quantities of a pass: numbers that are not tied to a slot. Each is a reference, and a pass pushes only
// those that it reads. A "magic" lets the shader divide by multiplying (addressing.glsl).
const uint kRowLength = 0;
const uint kRowCount = 1;
const uint kTileCount = 2;  // of a row
const uint kTileMagic = 3;
const uint kFactor = 4;  // a norm's eps, or a transform's scale
const uint kPartialsOffset = 5;
const uint kMergedOffset = 6;
const uint kGroupChannels = 7;
const uint kSampleChannels = 8;
const uint kFirstChannel = 9;
const uint kOuterMagic = 10;
const uint kOuterSize = 11;  // this and the next two have one for each axis but the slowest
const uint kInnerSize = kOuterSize + kMaxOuterAxes - 1;
const uint kInnerMagic = kInnerSize + kMaxInnerAxes - 1;
const uint kLoopedUnits = kInnerMagic + kMaxInnerAxes - 1;  // of a tile that takes laps
const uint kGroupMagic = kLoopedUnits + 1;
const uint kSampleMagic = kLoopedUnits + 2;
const uint kGain = kLoopedUnits + 3;        // of rstd
const uint kPeerCount = kLoopedUnits + 4;   // tiles that wait for each other in a single read
const uint kPushedPass = kLoopedUnits + 5;  // this and the rest are a general kernel's
const uint kPushedTeam = kPushedPass + 1;
const uint kPushedGatherers = kPushedPass + 2;  // also, in a pool pass, the threads that share a channel

// The ids of the constants of both kernels.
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
const uint kSlotCountId = 14;
const uint kQuirksId = 15;
const uint kQuantitiesId = 16;
const uint kFirstOwnId = kQuantitiesId + kPushedGatherers / 4 + 1;

// Those of the norm kernel.
const uint kPassId = kFirstOwnId;
const uint kNormFlagsId = kFirstOwnId + 1;
const uint kTeamSizeId = kFirstOwnId + 2;
const uint kEdgesId = kFirstOwnId + 3;
const uint kPeelId = kFirstOwnId + 4;
const uint kFullUnitsId = kFirstOwnId + 5;
const uint kStagedCellsId = kFirstOwnId + 6;
const uint kSumCellsId = kFirstOwnId + 7;
const uint kGatherersId = kFirstOwnId + 8;
const uint kPollsId = kFirstOwnId + 9;
const uint kLookAheadId = kFirstOwnId + 10;
const uint kPartialsBindingId = kFirstOwnId + 11;
const uint kReductionId = kFirstOwnId + 12;
const uint kResultSlotsId = kFirstOwnId + 13;  // a byte each: of the sum, both statistics and the scales
const uint kStepsId = kFirstOwnId + 14;        // where the steps begin, two constants each (program.glsl)
const uint kStepsBeforeId = kFirstOwnId + 15;
const uint kStepsAfterId = kFirstOwnId + 16;
const uint kKeptPartialsId = kFirstOwnId + 17;
const uint kRopeId = kFirstOwnId + 18;
const uint kRopeDistanceId = kFirstOwnId + 19;
const uint kLastAxisId = kFirstOwnId + 20;
const uint kQuantBlockId = kFirstOwnId + 21;
const uint kQuantCellsId = kFirstOwnId + 22;
const uint kNormIdCount = kFirstOwnId + 23;
const uint kMaxKeptPartials = 8;

// The bytes of kRopeId: two slots, whether each half has its own part of the tables, and how partners meet.
const uint kRopeCosByte = 0;
const uint kRopeSinByte = 1;
const uint kRopeWideByte = 2;
const uint kRopeRouteByte = 3;
const uint kInRegisters = 0;
const uint kByShuffles = 1;
const uint kBySharedMemory = 2;

// Those of the Hadamard kernel.
const uint kColumnBitsId = kFirstOwnId;
const uint kRowBitsId = kFirstOwnId + 1;
const uint kTileRowsId = kFirstOwnId + 2;
const uint kSignsLastId = kFirstOwnId + 3;
const uint kOrderId = kFirstOwnId + 4;
const uint kOrderShiftId = kFirstOwnId + 5;
const uint kOrderBitsId = kFirstOwnId + 6;
const uint kOrderColumnsId = kFirstOwnId + 7;  // where the matrix begins
const uint kHalvedId = kFirstOwnId + 8;
const uint kHadamardIdCount = kFirstOwnId + 9;
const uint kMaxOrder = 28;  // 40 is run as 2 x 20

// Then come the slots, the baked numbers, and the steps or the matrix.
const uint kFirstSlotId = kNormIdCount;

// Quirks: what some drivers must be kept from doing.
const uint kRoundsF16ByHand = 1;  // its packHalf2x16 may round towards zero
const uint kAvoidsPrecise = 2;    // it turns each precise operation into a call
const uint kHoists = 4;           // it moves loads and addresses so far ahead of a transform that they spill

// The passes of a norm.
const uint kWholePass = 0;       // a team holds a whole group
const uint kPartialPass = 1;     // writes each tile's partial
const uint kMergePass = 2;       // merges those of a group
const uint kApplyPass = 3;       // normalizes each tile
const uint kPremergedPass = 4;   // the same, after a merge pass
const uint kSingleReadPass = 5;  // publishes a tile's partial, awaits its peers', and normalizes
const uint kClearPass = 6;       // marks all partials as unpublished
const uint kPoolPass = 7;        // turns the partials of a sample into a factor for each channel
// a general kernel's: a push constant says whether whole, partial, apply or premerged
const uint kAnyPass = 8;

// The flags of a norm.
const uint kWeightsByPosition = 1;  // each position has a weight of its own, and not each channel
const uint kInterleaved = 2;        // neighbouring threads belong to neighbouring rows
const uint kChannelRows = 4;        // a row is one channel, and a group is several rows
const uint kGeneral = 8;            // a kernel for any size, whose teams are described by push constants
const uint kTouchesWeights = 16;    // prefetches the weights during the reduction
const uint kStaysPacked = 32;       // 16-bit data is widened anew at each use
const uint kTakesLaps = 64;         // a team loops over its tile, once to sum and once to normalize
const uint kRollsRounds = 128;    // small code: the rounds of a reduction are a loop, and so is a team's sum
const uint kDealsHalves = 256;    // a thread holds the same quads of both halves of a row
const uint kHoldsBlocks = 512;    // the last steps mix the elements of a block, so a team holds whole ones
const uint kFillsBorders = 1024;  // the output is the inside of padded images (borders.glsl)

// What fills a border, in the order of ncnn's Padding.
const uint kConstantFill = 0;
const uint kReplicated = 1;
const uint kReflected = 2;

// Borders are described by the constants after the steps: a float to fill with, and then these bytes.
const uint kFillField = 0;
const uint kPackField = 1;
const uint kTopField = 2;    // and the bottom's width after it
const uint kLeftField = 4;   // and the right's
const uint kPitchField = 6;  // this and the rest are references
const uint kPitchMagicField = 7;
const uint kImageStrideField = 8;
const uint kImageMagicField = 9;
const uint kHeightField = 10;
const uint kBorderIdCount = 4;

#ifdef __cplusplus
}  // namespace vknorm::shader
#endif

#endif
