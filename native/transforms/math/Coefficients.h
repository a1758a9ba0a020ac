// Written by fit.py, then formatted. The highest power comes first.
#pragma once

namespace mlirjit::coefficients {

/// (exp r - 1 - r) / r^2
constexpr double expSingle[] = {0x1.6d112b32c18dcp-10, 0x1.120b904149c9ep-7, 0x1.5555191d0bc8dp-5,
                                0x1.5554dcd7e36c0p-3, 0x1.0000000000000p-1};
constexpr double expWidened[] = {
    0x1.a11341e452c9dp-16, 0x1.a151a41f36204p-13, 0x1.6c16857b3af8ep-10, 0x1.1110c61e50f27p-7,
    0x1.5555555c8a024p-5,  0x1.555555675a7dfp-3,  0x1.0000000000000p-1};
constexpr double expDouble[] = {0x1.1f7315649f2d7p-29, 0x1.af4e092e1705bp-26, 0x1.27e4db5bb725ap-22,
                                0x1.71de02225a2f3p-19, 0x1.a01a01a6db488p-16, 0x1.a01a01abeccc3p-13,
                                0x1.6c16c16c162cfp-10, 0x1.11111111100d3p-7,  0x1.5555555555556p-5,
                                0x1.5555555555557p-3,  0x1.0000000000000p-1};

/// (2 atanh s - 2 s) / s^3, in s^2
constexpr double logSingle[] = {0x1.2ee610023bfcfp-2, 0x1.997c305d84f6dp-2, 0x1.55555b7f8de11p-1};
constexpr double logWidened[] = {0x1.8c8c11e54d389p-3, 0x1.c67ada017cf97p-3, 0x1.249323e4d7fc7p-2,
                                 0x1.999998cafbf2ap-2, 0x1.5555555564e96p-1};
constexpr double logDouble[] = {0x1.2b584aae78a57p-3, 0x1.39fe606542ddep-3, 0x1.7462b4ab2ef6bp-3,
                                0x1.c71c62e5800a1p-3, 0x1.2492492df148dp-2, 0x1.99999999952e2p-2,
                                0x1.5555555555558p-1};

/// (2 atanh s - 2 s - 2/3 s^3) / s^5, in s^2
constexpr double logFineDouble[] = {
    0x1.e02d197c00c78p-4, 0x1.df7ce9a6bcccbp-4, 0x1.1118c74823a2ep-3, 0x1.3b1395d4f9e5fp-3,
    0x1.745d177a8f200p-3, 0x1.c71c71c6eaa8dp-3, 0x1.2492492492521p-2, 0x1.999999999999ap-2};

/// (sin r - r) / r^3, in r^2
constexpr double sinSingle[] = {-0x1.9ac9567d1c23bp-13, 0x1.110c280144882p-7,
                                -0x1.555552a41bd24p-3};
constexpr double sinDouble[] = {0x1.5e0ae5873e651p-33, -0x1.ae600a711c40ep-26,
                                0x1.71de3795fe529p-19, -0x1.a01a019e833f2p-13,
                                0x1.1111111110bb1p-7,  -0x1.5555555555555p-3};

/// (cos r - 1) / r^2, in r^2
constexpr double cosSingle[] = {0x1.9a6ecbfba07edp-16, -0x1.6c0e07580ed17p-10, 0x1.55554cb98eb22p-5,
                                -0x1.fffffffab0726p-2};
constexpr double cosDouble[] = {
    -0x1.8ff9970b99f47p-37, 0x1.1eea7ebdce6ffp-29, -0x1.27e4f8e41fe93p-22, 0x1.a01a019de09b1p-16,
    -0x1.6c16c16c15d74p-10, 0x1.5555555555551p-5,  -0x1.0000000000000p-1};

/// (atan t - t) / t^3, in t^2
constexpr double atanSingle[] = {
    -0x1.38de56d26aa2ep-9, 0x1.ba9f6642acbc2p-7,  -0x1.25dc11d91f416p-5,
    0x1.0001c6d98b95fp-4,  -0x1.6295f875436c7p-4, 0x1.c3f1670453f44p-4,
    -0x1.246cd29094866p-3, 0x1.99983bbc0374ep-3,  -0x1.5555544268b90p-2};
constexpr double atanDouble[] = {
    -0x1.8d087295ab9f4p-17, 0x1.1f0adb240a1fbp-13, -0x1.8a2f3ae537bb1p-11, 0x1.57cc888719aa0p-9,
    -0x1.aef1a8e977bf8p-8,  0x1.a1fe88baf72d4p-7,  -0x1.4b974a27ac39fp-6,  0x1.c3ac54a572735p-6,
    -0x1.147b2825d82f6p-5,  0x1.3d3f26d5ea7ffp-5,  -0x1.60ebd1489b946p-5,  0x1.854a7b99af61dp-5,
    -0x1.af00bd568a3d2p-5,  0x1.e1dc0d7679adcp-5,  -0x1.1110bfea8ed5ep-4,  0x1.3b13aaf4aba4ap-4,
    -0x1.745d16f26d0a3p-4,  0x1.c71c71c472843p-4,  -0x1.249249248c7dap-3,  0x1.99999999998f9p-3,
    -0x1.5555555555555p-2};

/// (asin t - t) / t^3, in t^2
constexpr double asinSingle[] = {0x1.13fed3dd245c1p-5, 0x1.18f91e79712c6p-6, 0x1.fd8da2554dd34p-6,
                                 0x1.6d5bb95f8e653p-5, 0x1.333430fcff28ep-4, 0x1.555554e435732p-3};
constexpr double asinDouble[] = {0x1.d72b2bc8155f8p-6, -0x1.e6aaa8a0a04ccp-7, 0x1.1d189408314eep-6,
                                 0x1.65a9c4dfcf8b2p-8, 0x1.52420b04b37bep-7,  0x1.782651caa6547p-7,
                                 0x1.c9cf07674736ap-7, 0x1.1c4d35cf95421p-6,  0x1.6e8bb1c8209a2p-6,
                                 0x1.f1c71c1db0623p-6, 0x1.6db6db6e31f13p-5,  0x1.3333333332ecap-4,
                                 0x1.5555555555556p-3};

/// erf x / x - 1, in x^2
constexpr double erfSingle[] = {
    0x1.4a5690869d13fp-14, -0x1.a45087f1a200ap-11, 0x1.541270c79ca2cp-8, -0x1.b7faba961c85ap-6,
    0x1.ce2d10ed44e09p-4,  -0x1.81273e7a02443p-2,  0x1.06eba7f673903p-3};
constexpr double erfDouble[] = {
    -0x1.ac9585a44fe29p-31, 0x1.d76af6ca49787p-27, -0x1.5c131500d3f88p-23, 0x1.b981d78881a5dp-20,
    -0x1.f4ca838adb73bp-17, 0x1.f9a2be4f731a1p-14, -0x1.c02db0665e53dp-11, 0x1.565bccfa44156p-8,
    -0x1.b82ce31203772p-6,  0x1.ce2f21a040f66p-4,  -0x1.812746b0379c1p-2,  0x1.06eba8214db68p-3};

/// erfc(t + 2.5)
constexpr double erfFarSingle[] = {
    -0x1.da7c15c4d0f79p-21, -0x1.05fcd79c5ad1bp-21, 0x1.06db55b24214cp-16,  -0x1.2b4404e07a266p-16,
    -0x1.5375990022293p-14, 0x1.1bfdfb68b34d8p-12,  -0x1.0f948bee1cbe2p-12, -0x1.25f1c1afc0780p-11,
    0x1.6eb5e217fc176p-9,   -0x1.905a9c0ce3fbdp-8,  0x1.1a8ae46f0c85ap-7,   -0x1.11ac2da3f0137p-7,
    0x1.64e3b9bb0abf5p-8,   -0x1.1d7f99c3a9e61p-9,  0x1.aab859b20ac9ep-12};

/// (1 + 2 x) exp(x^2) erfc x - 1, in (x - 4) / (x + 4)
constexpr double erfcWidened[] = {
    0x1.080b7a1dd5b67p-13, -0x1.f06f8f892ccbap-13, -0x1.80a6fd70705f9p-11, 0x1.4b8784115fd9dp-8,
    -0x1.0998899a59009p-6, 0x1.3065b1a7c7ec6p-5,   -0x1.0fac5a31646b6p-4,  0x1.7fefc6054eeefp-4,
    -0x1.9ddbc1c5b0d1cp-4, 0x1.16eccf5ff1380p-4,   0x1.f7f62951a2abbp-7,   -0x1.1df1accc1a81fp-3,
    0x1.dd2c8b69a140fp-3};
constexpr double erfcDouble[] = {
    0x1.5b62d008c2d94p-30,  0x1.00cd8e2f991c3p-29,  -0x1.e432644b5660ap-27, -0x1.353a87be1712dp-26,
    0x1.d8b4353ca5555p-24,  0x1.40eafd5947706p-24,  -0x1.bb2bbabb02ec5p-21, 0x1.3b713b970cad2p-22,
    0x1.7f2d5af276b00p-18,  -0x1.788ca4d342b82p-17, -0x1.9959f4cc5a01cp-16, 0x1.3be068698b9ccp-13,
    -0x1.a1df1e2a70512p-13, -0x1.8d4a9c3d62797p-11, 0x1.49c6727af5d87p-8,   -0x1.096238828c1cbp-6,
    0x1.3079edf6aa5a8p-5,   -0x1.0fb06dfe56142p-4,  0x1.7fee004e112c3p-4,   -0x1.9ddb23c3e8874p-4,
    0x1.16ecefcfa540ep-4,   0x1.f7f5df66fd6a7p-7,   -0x1.1df1ad154a28fp-3,  0x1.dd2c8b74febf6p-3};

} // namespace mlirjit::coefficients
