//! Checking a PostgreSQL server's certificate as libpq does.
//!
//! The web's rules, which `rustls` applies, refuse both recipes in PostgreSQL's manual. One makes a certificate that
//! is its own authority, the other one of X.509 version 1, and both name the host only as the common name. So where
//! the user has named the authorities, those forms are accepted too. Public authorities get the web's rules alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

use super::address::bad;
use crate::Result;

/// What a server's certificate must show.
pub(super) enum Check {
    /// The connection is encrypted, but may be to anybody.
    Nothing,
    /// That an authority in this file signed it.
    Authority(PathBuf),
    /// That too, and the host's name.
    AuthorityAndName(PathBuf),
    /// That one of the system's authorities signed it, and the host's name.
    PublicName,
}

pub(super) fn connector(check: Check) -> Result<MakeRustlsConnect> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the other provider takes minutes to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(bad)?;
    let (authorities, checks_name) = match check {
        Check::Nothing => (None, false),
        Check::Authority(file) => (Some(Authorities::read(&file)?), false),
        Check::AuthorityAndName(file) => (Some(Authorities::read(&file)?), true),
        Check::PublicName => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            return Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()));
        }
    };
    let verifier = Arc::new(Verifier { authorities, checks_name, algorithms });
    Ok(MakeRustlsConnect::new(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()))
}

/// The certificates of `sslrootcert`, as each of the two libraries reads them.
#[derive(Debug)]
struct Authorities {
    roots: RootCertStore,
    certificates: Vec<Certificate>,
}

impl Authorities {
    fn read(file: &Path) -> Result<Self> {
        let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let all = all.map_err(|error| bad(format_args!("cannot read {}: {error}", file.display())))?;
        let (mut roots, certificates) = (RootCertStore::empty(), parse_all(&all));
        roots.add_parsable_certificates(all);
        Ok(Self { roots, certificates })
    }
}

fn parse_all(all: &[CertificateDer]) -> Vec<Certificate> {
    all.iter().filter_map(|der| parse(der).ok()).collect()
}

fn parse(der: &CertificateDer) -> Result<Certificate, rustls::Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

#[derive(Debug)]
struct Verifier {
    authorities: Option<Authorities>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Whether a certificate is itself one of the `trusted`, or is of version 1 and leads to one through those `sent`.
    fn is_trusted(&self, server: &Certificate, sent: &[Certificate], trusted: &[Certificate], now: UnixTime) -> bool {
        if trusted.contains(server) {
            return is_current(server, now);
        }
        let mut signed = server;
        for below in 0..=sent.len() {
            let is_issuer = |issuer: &&Certificate| {
                is_current(issuer, now) && may_sign(issuer, below) && self.has_signed(issuer, signed)
            };
            match trusted.iter().chain(sent).find(is_issuer) {
                Some(issuer) if trusted.contains(issuer) => {
                    // One with extensions may be limited by them, which is for the web's rules to judge.
                    return server.tbs_certificate.extensions.is_none() && is_current(server, now);
                }
                Some(issuer) => signed = issuer,
                None => break,
            }
        }
        false
    }

    fn has_signed(&self, issuer: &Certificate, signed: &Certificate) -> bool {
        let Ok(message) = signed.tbs_certificate.to_der() else { return false };
        let mut named =
            self.algorithms.all.iter().filter(|way| is_same(&signed.signature_algorithm, &way.signature_alg_id()));
        issuer.tbs_certificate.subject == signed.tbs_certificate.issuer
            && named.any(|way| verifies(*way, issuer, &message, signed.signature.raw_bytes()))
    }

    /// Checks that the server has the key of its certificate. TLS 1.3 ties each scheme to the first of its algorithms.
    fn verify_handshake(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
        most_algorithms: usize,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let server = parse(server)?;
        let ways = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut ways = ways.flat_map(|(_, ways)| ways.iter().take(most_algorithms));
        let is_valid = ways.any(|way| verifies(*way, &server, message, signed.signature()));
        if is_valid { Ok(HandshakeSignatureValid::assertion()) } else { Err(CertificateError::BadSignature.into()) }
    }
}

fn verifies(way: &dyn SignatureVerificationAlgorithm, signer: &Certificate, message: &[u8], signature: &[u8]) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_same(&key.algorithm, &way.public_key_alg_id())
        && way.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
}

/// `rustls` names an algorithm by the content of its DER sequence, which has a header of two bytes.
fn is_same(algorithm: &AlgorithmIdentifierOwned, content: &[u8]) -> bool {
    algorithm.to_der().is_ok_and(|der| der.get(2..) == Some(content))
}

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate.validity;
    let [from, until] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=until).contains(&now.as_secs())
}

/// Whether it is an authority that may have this many others `below` it, for any name.
fn may_sign(issuer: &Certificate, below: usize) -> bool {
    let issuer = &issuer.tbs_certificate;
    let is_allowed =
        |limits: BasicConstraints| limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most.into());
    matches!(issuer.get::<NameConstraints>(), Ok(None))
        && issuer.get::<BasicConstraints>().is_ok_and(|limits| limits.is_some_and(|(_, limits)| is_allowed(limits)))
}

/// The common name counts only where there are no alternative names. A leading `*` stands for one label.
fn has_common_name(server: &Certificate, host: &str) -> bool {
    let server = &server.tbs_certificate;
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let common = server.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
    let is_host = |name: &[u8]| {
        wildcard.as_deref().into_iter().chain([host]).any(|host| name.eq_ignore_ascii_case(host.as_bytes()))
    };
    matches!(server.get::<SubjectAltName>(), Ok(None)) && common.is_some_and(|name| is_host(name.value.value()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        sent: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(Authorities { roots, certificates }) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        let (plain, web) = (parse(server)?, ParsedCertificate::try_from(server));
        if !self.is_trusted(&plain, &parse_all(sent), certificates, now) {
            let web = web.as_ref().map_err(|_| match is_current(&plain, now) {
                true => CertificateError::UnknownIssuer,
                false => CertificateError::Expired,
            })?;
            verify_server_cert_signed_by_trust_anchor(web, roots, sent, now, self.algorithms.all)?;
        }
        if self.checks_name && !has_common_name(&plain, &host.to_str()) {
            verify_server_name(&web.map_err(|_| CertificateError::NotValidForName)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_handshake(message, server, signed, usize::MAX)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_handshake(message, server, signed, 1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
